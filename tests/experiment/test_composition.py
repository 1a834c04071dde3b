import hydra
import pytest

from rulelens import InputError
from rulelens.data.load import NAMES
from rulelens.experiment.config.composition import Composer, compose, compose_job
from rulelens.experiment.config.job_settings import GROUPS, TuningJob
from rulelens.experiment.config.search_path import CONF
from rulelens.extractors.base import Extractor

OPTIONS = [(group, path.stem) for group in GROUPS for path in sorted((CONF / group).glob("*.yaml"))]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("group", "option"), [each for each in OPTIONS if each != ("architecture", "tuned")])
def test_every_option_instantiates(group, option):
    job = compose_job([f"{group}={option}", "seed=7"])
    assert job.names[group] == option
    assert job.dataset.path or job.dataset.name in NAMES
    extractor = job.make_extractor()
    assert isinstance(extractor, Extractor)
    assert extractor.get_params().keys() == job.extractor.keys() - {"_target_"} | {"seed"}
    assert extractor.seed == 7
    extractor.check_settings()


def test_the_search_composes():
    search = compose("tune", ["search_space.depth=[2,2]", "tuning.folds=2"], TuningJob)
    assert (search.search_space.depth, search.tuning.folds, search.tuning.storage) == ((2, 2), 2, None)


def test_any_key_of_a_schema_is_set_without_a_plus():
    job = compose_job(["extractor=cart", "extractor.max_rules=9", "dataset.drop=[7,b]", "+training.patience=2"])
    assert (job.make_extractor().max_rules, job.dataset.drop, job.training.patience) == (9, ["7", "b"], 2)


@pytest.mark.parametrize(
    ("overrides", "max_rules"),
    [("extractor=cart", None), ("extractor=cart extractor.max_rules=9", 9), ("extractor=hypinv_10", 256)],
)
def test_a_length_replaces_only_the_default_limit_on_rules(overrides, max_rules):
    assert compose_job([*overrides.split(), "extractor.max_length=200"]).make_extractor().max_rules == max_rules


@pytest.mark.parametrize(
    ("override", "hidden"),
    [("architecture=64-32-16", [64, 32, 16]), ("architecture=8", [8]), ("architecture=[9,3]", [9, 3])],
)
def test_any_architecture_is_an_option(override, hidden):
    assert compose_job([override]).architecture.hidden == hidden


def test_labels_follow_the_overrides():
    overrides = ["architecture.hidden=[5]", "feature_selection=fsen_25", "dataset.path=a/b.csv.gz", "extractor=cart"]
    job = compose_job(overrides)
    assert job.title == "b fsen_25 5 cart"
    assert (job.feature_selection.k, job.dataset.name) == (25, None)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("datset=iris", "'datset'; did you mean 'dataset'"),
        ("+dataset.typo=1", "unknown config key 'dataset.typo'"),
        ("dataset.text.languge=cs", "did you mean 'dataset.text.language'"),
        ("extractor.max_rule=3", "did you mean 'extractor.max_rules'"),
        ("extractor.max_rules=many", "extractor.max_rules is 'many'"),
        ("extractor.seed=1", "write seed="),
        ("extractor._target_=no.Such", "which cannot be imported"),
        ("dataset=irs", "no dataset named 'irs'; did you mean 'iris'"),
        ("architecture=tuned", "rulelens tune"),
        ("folds=1", "folds must be from 2 to 1000, not 1"),
        ("training=3", "training must hold keys"),
        ("architecture.activation=step", "must be one of 'relu'"),
        ("architecture.hidden=[0]", "widths of 1 or more"),
        ("seed=1,2", "rulelens run -m"),
        ("dataset.target=žena", "in quotes"),
        ("iris", "write KEY=VALUE"),
        ("seed=${nothing}", "nothing"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(InputError, match=message):
        compose_job([override])


def test_plain_options_bypass_hydras_grammar():
    odd = "~ž=(a,b) ${seed}"
    job = compose_job(options={"dataset": {"path": f"{odd}.csv", "name": None, "target": odd}})
    assert (job.dataset.target, job.names["dataset"]) == (odd, odd)


def test_the_users_config_wins_over_a_built_in_of_its_name(tmp_path):
    (tmp_path / "mine" / "architecture").mkdir(parents=True)
    (tmp_path / "mine" / "architecture" / "100-30.yaml").write_text("hidden: [100, 30]\ndropout: 0.25")
    assert compose_job(config_dir="mine").architecture.dropout == 0.25


def test_the_command_line_wins_over_an_experiments_lists(tmp_path):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    (tmp_path / "mine" / "experiment" / "grid.yaml").write_text(
        "# @package _global_\nfolds: 3\nhydra: {sweeper: {params: {dataset: 'iris,wine', seed: 'range(3)'}}}"
    )

    def jobs(overrides, options=None):
        composer = Composer("run", ["experiment=grid", *overrides], options, "mine")
        composed = composer.jobs(composer.expand(composer.master()))
        return [(job.names["dataset"], job.seed, job.folds) for _, job in composed]

    assert jobs(["+seed=5"]) == jobs(["seed=5"]) == [("iris", 5, 3), ("wine", 5, 3)]
    assert jobs(["seed=1,2"], {"dataset": {"path": "own.csv", "name": None}}) == [("own", 1, 3), ("own", 2, 3)]


def test_composing_leaves_the_callers_own_hydra_alone(tmp_path):
    (tmp_path / "theirs.yaml").write_text("colour: red")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert compose_job(["seed=4"]).seed == 4
        assert hydra.compose("theirs").colour == "red"
