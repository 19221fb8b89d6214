"""The widgets in JupyterLab, driven by a real browser."""

import json
import os
import secrets
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

import memlab

CHROMIUM, DRIVER = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH")

LAPTOP = (1366, 768)
MARKER = """
import memlab
from memlab.notebook import HitMarker, WeightSliders
memory = memlab.Memory()
memory.add("My cat is called Miso.", id="cat")
memory.add("The train was late.", id="train")
HitMarker(memory, k=1)
"""
SLIDERS = 'WeightSliders(memlab.cache_signals(memlab.load_dataset("bundled").sample(1), None))'
# A fresh JupyterLab would otherwise look for news and extensions on the internet.
LAB_OPTIONS = (
    "--no-browser --allow-root --log-level=ERROR --ip=127.0.0.1 --port=0 --LabApp.expose_app_in_browser=True "
    "--LabApp.news_url=None --LabApp.extension_manager=readonly "
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
)
BROWSER_OPTIONS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


class Lab:
    def __init__(self, browser):
        self.browser = browser

    def until(self, condition):
        ignored = (StaleElementReferenceException, FileNotFoundError, json.JSONDecodeError)
        return WebDriverWait(self.browser, 180, 0.2, ignored).until(lambda _: condition())

    def find(self, path):
        return self.until(lambda: self.browser.find_elements("xpath", path))[0]

    def click(self, path):
        element = self.find(path)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def text(self):
        return self.find("//div[contains(@class, 'jp-NotebookPanel-notebook')]").text

    def run(self, script):
        """Await `script`, in which `app` is JupyterLab and `panel` the open notebook."""
        self.find("//div[contains(@class, 'jp-CodeCell')]")
        self.browser.execute_script(
            "const app = window.jupyterapp; await app.restored; const panel = app.shell.currentWidget;"
            f"await panel.sessionContext.ready; {script}"
        )

    def run_all(self):
        self.run("await app.commands.execute('notebook:run-all-cells')")
        self.find("//button[text()='Save config']")

    def label(self, question, turn_words):
        self.find("//input[starts-with(@placeholder, 'Type a question')]").send_keys(question, Keys.ENTER)
        self.click(f"//div[contains(@class, 'widget-hbox')][contains(., '{turn_words}')]//input")
        self.click("//button[text()='Save']")
        self.until(lambda: "Saved with" in self.text())


@pytest.fixture
def lab(tmp_path, tmp_path_factory):
    notebook = new_notebook(cells=[new_code_cell(MARKER), new_code_cell(SLIDERS)])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "widgets.ipynb")
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
    folders = {f"JUPYTER_{name}_DIR": str(home) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for option in [
        *BROWSER_OPTIONS.split(),
        "--window-size={},{}".format(*LAPTOP),
        *["--no-sandbox"] * is_root,
    ]:
        options.add_argument(option)
    command = [sys.executable, "-m", "jupyterlab", *LAB_OPTIONS.split()]
    server = subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders | {"JUPYTER_TOKEN": token})
    try:
        with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
            browser.set_script_timeout(180)
            lab = Lab(browser)
            address = lab.until(lambda: json.loads((home / f"jpserver-{server.pid}.json").read_text()))["url"]
            browser.get(f"{address}lab/tree/widgets.ipynb?token={token}")
            yield lab
    finally:
        server.terminate()
        server.wait()


def test_labels_and_weights_outlast_a_restart_of_the_kernel(lab, tmp_path):
    lab.run_all()
    assert "still view" not in lab.text()
    lab.label("What is my cat called?", "Miso")

    name = "//label[text()='dense']"
    assert len(lab.find(name).get_attribute("title").split()) > 3
    readout = lab.find(f"{name}/../div[contains(@class, 'widget-readout')]")
    readout.send_keys(Keys.CONTROL, "a", Keys.NULL, "0.37", Keys.ENTER)
    lab.click("//button[text()='Save config']")
    lab.until(lambda: "Saved sliders.toml" in lab.text())
    assert memlab.Config.load(tmp_path / "sliders.toml").weights["dense"] == 0.37
    panel = lab.find(f"{name}/ancestor::div[contains(@class, 'memlab-live')]")
    assert (
        panel.rect["height"] < lab.find("//div[contains(@class, 'jp-NotebookPanel-notebook')]").rect["height"]
    )
    assert panel.find_element("tag name", "table").rect["x"] > readout.rect["x"]

    lab.run("await panel.context.save(); await panel.sessionContext.restartKernel()")
    lab.browser.refresh()
    lab.find("//*[contains(text(), 'model not found')]")
    lab.until(lambda: "still view" in lab.text())
    assert "model not found" not in lab.text()

    lab.run_all()
    lab.label("What was late?", "The train")
    labels = memlab.load_dataset(tmp_path / "labels.jsonl").questions
    assert [one.evidence for one in labels] == [("cat",), ("train",)]
