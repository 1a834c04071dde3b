import os
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from playwright.sync_api import sync_playwright

from rulelens.cli import main
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def test_without_runs_it_says_so_and_creates_no_store(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["ui"]) == 2
    assert "there are no runs" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_compares_runs_and_reads_their_rules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sweep = ["dataset=iris", "folds=2", "architecture=8", "consistency_seeds=0", "final_fit=false", "extractor=cart"]
    assert main(["run", "-m", "-j", "1", *sweep, "extractor.max_rules=2,3"]) == 0
    store = Store.open(Tracking())
    ids = [record.run_id for record in Record.load(store)]
    command = [sys.executable, "-m", "rulelens", "ui", "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0)
    try:
        address = re.search(r"(http://127\.0\.0\.1:(\d+))\S*", server.stdout.readline())
        while not (listening := listeners(server.pid)):
            assert server.poll() is None
            time.sleep(0.2)
        assert listening == {("127.0.0.1", int(address[2]))}
        assert main(["ui", "--port", address[2]]) == 2
        assert "cannot listen on port" in capsys.readouterr().err
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            page.set_default_timeout(90_000)
            page.route(lambda url: not url.startswith(address[1]), lambda route: route.abort())
            page.set_viewport_size({"width": 2400, "height": 1200})
            page.goto(address[0])
            page.get_by_role("link", name="sweep: cart on iris").wait_for()
            headings = page.locator(".ag-header-cell").filter(has_text=re.compile(r"\w")).all()
            headings.sort(key=lambda heading: heading.bounding_box()["x"])
            assert [each.inner_text() for each in headings[:4]] == ["Run Name", "Created", "val_fidelity", "length"]
            assert page.get_by_role("link", name="cart iris 8").count() == 0  # They are folded under the sweep.

            page.get_by_role("link", name="sweep: cart on iris").click()
            page.get_by_text("the most faithful on held-out rows").wait_for()
            assert page.get_by_role("cell", name="finished", exact=True).count() == 2
            page.goto(f"{address[1]}/{page.get_by_role('link', name='Compare this sweep').get_attribute('href')}")
            page.get_by_role("link", name="cart iris 8 max_rules=2 (first fold)").wait_for()
            names = page.get_by_role("link", name=re.compile(r"max_rules=\d$")).all_inner_texts()
            assert names == ["cart iris 8 max_rules=3", "cart iris 8 max_rules=2"]

            runs = ",".join(f'"{run_id}"' for run_id in ids)
            page.goto(f'{address[1]}/#/compare-runs?runs=[{runs}]&experiments=["{store.experiment_id}"]')
            row = page.get_by_role("row").filter(has_text="extractor.max_rules")
            assert sorted(row.inner_text().split()[1:]) == ["2", "3"]
            metrics = page.get_by_role("link", name=re.compile("fidelity|length|accuracy")).all_inner_texts()
            assert [name.strip() for name in metrics[:2]] == ["Main/held_out_fidelity", "Main/length"]
            page.goto(f"{address[1]}/#/experiments/{store.experiment_id}/runs/{ids[0]}/artifacts/rules.txt")
            page.get_by_text(re.compile('IF "petal')).first.wait_for()
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def listeners(pid):
    processes = psutil.Process(pid).children(recursive=True)
    sockets = [connection for process in processes for connection in process.net_connections()]
    return {tuple(connection.laddr) for connection in sockets if connection.status == psutil.CONN_LISTEN}
