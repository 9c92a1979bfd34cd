"""The base class of the browser tests: runs sumac, and drives its page with real mouse and keyboard events."""

import os
import shutil
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

SALES_PATH = Path(__file__).resolve().parents[2] / "docs/samples/sales.csv"
TREES_CSV = """zone,kind,owner,height
north,elm,ada,1
north,elm,bo,2
north,oak,ada,30
south,elm,ada,4
south,fir,cy,9
south,,cy,10
"""
MEASURES = "median(height) as mid, count(distinct owner) as owners"
READ_ROWS_SCRIPT = """return [...document.querySelectorAll(arguments[0])]
    .map((row) => [...row.children].map((cell) => cell.textContent).join("|"))"""


def start_chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    for flag in "headless=new", "disable-background-networking", "disable-component-update", "disable-dev-shm-usage":
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument("--no-proxy-server")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class PageTestCase(unittest.TestCase):
    browser: webdriver.Chrome

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = start_chromium()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        self.directory = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.directory)
        (self.directory / "trees.csv").write_text(TREES_CSV)
        self.set_window_size(900, 520)

    def tearDown(self) -> None:
        if directory := os.environ.get("SCREENSHOTS"):
            self.browser.save_screenshot(f"{directory}/{self.id().split('.')[-1]}.png")
        self.assertEqual(self.browser.get_log("browser"), [])

    def open_page(self, *arguments: str) -> float:
        """Runs sumac with `arguments`, opens its HTML output, and returns the load time in seconds."""
        subprocess.run([os.environ["SUMAC"], *arguments, "-q", "-o", "page.html"], cwd=self.directory, check=True)
        self.browser.get("about:blank")
        start = time.monotonic()
        self.browser.get((self.directory / "page.html").as_uri())
        self.assertTrue(self.browser.find_element(By.ID, "status").text)
        return time.monotonic() - start

    def open_trees_page(self, *options: str) -> None:
        self.open_page("group", "trees.csv", "--by", "zone,kind", "--agg", MEASURES, *options)

    def set_window_size(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def find_element(self, selector: str) -> WebElement:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def get_rows(self, selector: str = "#body .row") -> list[str]:
        return list(self.browser.execute_script(READ_ROWS_SCRIPT, selector))

    def click_element(self, text: str) -> None:
        self.browser.find_element(By.XPATH, f"//body//*[text()='{text}' or @aria-label='{text}']").click()

    def press_keys(self, *keys: str) -> None:
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def get_computed_styles(self, selector: str, name: str, pseudo: str = "") -> list[str]:
        script = """const [selector, name, pseudo] = arguments;
            return [...document.querySelectorAll(selector)].map((each) => getComputedStyle(each, pseudo)[name])"""
        return list(self.browser.execute_script(script, selector, name, pseudo))

    def wait_until(self, predicate: Callable[[], bool]) -> None:
        WebDriverWait(self.browser, 10, poll_frequency=0.05).until(lambda _: predicate())
