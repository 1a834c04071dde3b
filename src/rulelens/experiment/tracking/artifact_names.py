"""The names of the files that each kind of run stores. Importing this loads no library."""

RULES = "rules.json"
RULES_TEXT = "rules.txt"
RULES_PAGE = "rules.html"
REPORT = "report.txt"
CONFIG = "config.yaml"
FOLDS = "folds.csv"
CLASSES = "classes.csv"
NOTES = "run_notes.json"
NETWORK = "network.safetensors"
MODEL = "model"
EVIDENCE = "evidence.csv"
TRIALS = "trials.json"

ANALYSIS_PAGE = "report.html"
ANALYSIS_LATEX = "report.tex"
PAIRS = "pairs.csv"
SUMMARY = "summary.csv"
RANKS = "ranks.csv"
TESTS = "tests.csv"
CURVES = "curves.csv"
FIGURES = "figures"
TABLES = "tables"
# The figures of fidelity against size. Each other figure, and each table, is named after its measure.
TRADEOFF_FIGURE = "fidelity-size"
CURVES_FIGURE = "curves"
PANELS_FIGURE = "curves-by-data-set"

# The files of each kind of run.
EXTRACTION_FILES = (RULES, FOLDS, RULES_TEXT, RULES_PAGE, REPORT, CLASSES, CONFIG, NOTES)
FINAL_FIT_FILES = (MODEL, NETWORK)
SELECTION_FILES = (RULES, EVIDENCE, RULES_TEXT, RULES_PAGE, REPORT, TRIALS)
ANALYSIS_FILES = (ANALYSIS_PAGE, PAIRS, ANALYSIS_LATEX, SUMMARY, FOLDS, RANKS, TESTS, CURVES, FIGURES, TABLES)

# What MLflow writes into the folder MODEL.
MODEL_RULES = f"data/{RULES}"
MODEL_FILES = (MODEL_RULES, "MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt")
