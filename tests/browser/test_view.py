"""Browser tests of the HTML page's view: its state, its layout, and copying, downloading and printing it."""

import base64
import re
import shutil

from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from fixture import SALES_PATH, PageTestCase

ROW_HEIGHT = 30
REQUESTS_CSV = "day,status,path,ms\n" + "".join(
    f"2025-03-0{day},{status},/page/{index:02},{day * index + status}\n"
    for day in (1, 2, 3)
    for status in (200, 404)
    for index in range(40)
)
REQUEST_ROW_COUNT = 1 + 3 + 6 + 240
COUNT_TRUNCATED_NUMBERS_SCRIPT = """return [...document.querySelectorAll("#body .number")]
    .filter((cell) => cell.scrollWidth > cell.clientWidth).length"""
GET_POINT_POSITIONS_SCRIPT = """return [...document.querySelectorAll("#body .number")].map(({ firstChild: text }) => {
    const range = new Range();
    range.setStart(text, 0);
    range.setEnd(text, text.data.split(".")[0].length);
    return Math.round(range.getBoundingClientRect().right);
})"""
RECORD_PRINTED_ROWS_SCRIPT = """addEventListener("beforeprint", () => {
    window.printedRows = [...document.querySelectorAll("#print tr")]
        .map((row) => [...row.cells].map((cell) => cell.textContent).join("|"));
})"""


class ViewTests(PageTestCase):
    def open_requests_page(self, layout: str = "--rollup") -> None:
        self.set_window_size(1000, 760)
        (self.directory / "requests.csv").write_text(REQUESTS_CSV)
        self.open_page("group", "requests.csv", "--by", "day,status,path", "--agg", "sum(ms) as ms", layout)

    def get_scroll_top(self) -> int:
        return int(self.find_element("#grid").get_property("scrollTop"))

    def scroll_by_rows(self, row_count: int) -> None:
        expected = self.get_scroll_top() + row_count * ROW_HEIGHT
        origin = ScrollOrigin.from_element(self.find_element("#grid"))
        ActionChains(self.browser).scroll_from_origin(origin, 0, row_count * ROW_HEIGHT).perform()
        self.wait_until(lambda: f"position={expected}." in self.browser.current_url)

    def press_with(self, modifier: str, *keys: str) -> None:
        ActionChains(self.browser).key_down(modifier).send_keys(*keys).key_up(modifier).perform()

    def paste_clipboard(self) -> list[str]:
        """Pastes into a new text area, and returns its lines."""
        script = "const area = document.body.appendChild(document.createElement('textarea')); area.focus(); return area"
        area = self.browser.execute_script(script)
        self.press_with(Keys.CONTROL, "v")
        return str(area.get_property("value")).splitlines()

    def download_csv(self, name: str) -> list[str]:
        behavior = {"behavior": "allow", "downloadPath": str(self.directory)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        self.click_element("Download CSV")
        path = self.directory / name
        self.wait_until(lambda: path.exists() and path.stat().st_size > 0)
        return path.read_text().splitlines()

    def test_select_all_copies_every_row_with_header_and_parents(self) -> None:
        self.open_requests_page()
        self.click_element("Drill down")
        self.press_with(Keys.CONTROL, "a", "c")
        lines = self.paste_clipboard()
        self.assertEqual(len(lines), 1 + REQUEST_ROW_COUNT)
        self.assertEqual(lines[0], "day\tstatus\tpath\tms")
        self.assertEqual(lines[2], "2025-03-01\t(all)\t(all)\t25720")
        self.assertEqual(lines[-1], "2025-03-03\t404\t/page/39\t521")

    def test_dragged_selection_survives_scrolling(self) -> None:
        self.open_requests_page()
        self.click_element("Drill down")
        drag = ActionChains(self.browser).click_and_hold(self.find_element("#line-4"))
        drag.move_by_offset(0, ROW_HEIGHT).release().perform()
        self.scroll_by_rows(100)
        self.press_with(Keys.CONTROL, "c")
        expected = ["2025-03-01\t200\t/page/01\t201", "2025-03-01\t200\t/page/02\t202"]
        self.assertEqual(self.paste_clipboard()[1:], expected)

    def test_shift_extends_selection_and_escape_clears_it(self) -> None:
        self.open_requests_page()
        self.find_element("#line-0").click()
        ActionChains(self.browser).key_down(Keys.SHIFT).click(self.find_element("#line-1")).key_up(Keys.SHIFT).perform()
        self.press_with(Keys.SHIFT, Keys.DOWN)
        self.assertIn("Showing 10 of 250 rows. 3 rows selected", self.find_element("#status").text)
        self.press_keys(Keys.ESCAPE)
        self.click_element("Copy")
        self.assertEqual(len(self.paste_clipboard()), 1 + 10)

    def test_exported_text_is_not_a_formula_and_numbers_are_not_rounded(self) -> None:
        (self.directory / "notes.csv").write_text('k,v\n=1+1,-1\n"a,""b""\t",1\n"a,""b""\t",0\n"a,""b""\t",0\n')
        self.open_page("group", "notes.csv", "--by", "k", "--agg", "avg(v) as m")
        self.assertEqual(self.get_rows(), ["=1+1|-1.00000", 'a,"b"\\t|0.33333'])
        self.assertEqual(self.download_csv("notes-view.csv"), ["k,m", "'=1+1,-1", '"a,""b""\\t",0.3333333333333333'])
        self.click_element("Copy")
        self.assertEqual(self.paste_clipboard()[1], "'=1+1\t-1")

    def test_download_has_the_filtered_rows(self) -> None:
        self.open_requests_page()
        self.press_keys("/", "03-02 404 page/39")
        self.assertEqual(
            self.download_csv("requests-view.csv")[3:], ["2025-03-02,404,(all),17720", "2025-03-02,404,/page/39,482"]
        )

    def test_print_has_every_row_of_the_view(self) -> None:
        self.open_requests_page()
        self.click_element("Drill down")
        self.browser.execute_script(RECORD_PRINTED_ROWS_SCRIPT)
        pdf = base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", {})["data"])
        rows = self.browser.execute_script("return printedRows")
        self.assertEqual((len(rows), rows[-1]), (1 + REQUEST_ROW_COUNT, "2025-03-03|404|/page/39|521"))
        self.assertGreater(len(re.findall(rb"/Type /Page\b", pdf)), 3)

    def test_reload_and_back_restore_the_view(self) -> None:
        self.open_requests_page("--cube")
        for text in "Move status left", "ms", "Drill down", "404":
            self.click_element(text)
        self.press_keys("/", "03-02")
        self.scroll_by_rows(20)
        rows = self.get_rows()
        self.browser.refresh()
        self.assertEqual(self.get_rows(), rows)
        self.browser.get("about:blank")
        self.browser.back()
        self.assertEqual((self.get_rows(), self.get_scroll_top()), (rows, 20 * ROW_HEIGHT))
        self.assertEqual(self.find_element("#filter").get_property("value"), "03-02")

    def test_invalid_url_state_is_ignored(self) -> None:
        self.open_requests_page()
        rows, url = self.get_rows(), self.browser.current_url.split("#")[0]
        self.browser.get(f"{url}#by=9.9&sort=77.1&open=x&position=-5.-5&filterOpen=3")
        self.assertEqual(self.get_rows(), rows)

    def test_clearing_the_filter_restores_rows_and_position(self) -> None:
        self.open_requests_page()
        self.click_element("404")
        self.scroll_by_rows(12)
        rows = self.get_rows()
        self.press_keys("/", "39")
        self.assertEqual(self.get_scroll_top(), 0)
        self.press_keys(Keys.BACKSPACE, Keys.BACKSPACE)
        self.assertEqual((self.get_rows(), self.get_scroll_top()), (rows, 12 * ROW_HEIGHT))

    def test_sort_scrolls_to_the_top(self) -> None:
        self.open_requests_page()
        self.click_element("Drill down")
        self.scroll_by_rows(120)
        self.click_element("ms")
        self.assertEqual((self.get_scroll_top(), self.get_rows()[1]), (0, "2025-03-03|||28,840"))

    def test_parents_stay_visible_inside_a_group(self) -> None:
        self.open_requests_page()
        self.click_element("Drill down")
        self.assertEqual(self.get_rows("#ancestors .row"), [])
        self.scroll_by_rows(140)
        self.assertEqual(self.get_rows("#ancestors .row"), ["2025-03-02|||27,280", "|404||17,720"])
        self.assertEqual(
            self.find_element("#ancestors .row").rect["y"], self.find_element("#head").rect["y"] + ROW_HEIGHT
        )

    def test_filter_words_match_across_levels(self) -> None:
        self.open_requests_page()
        self.press_keys("/", "404 2025-03-02")
        self.assertEqual(self.get_rows(), ["(all)|||81,840", "2025-03-02|||27,280", "|404||17,720"])
        self.press_keys(" 200")
        self.assertEqual(self.get_rows(), [])
        self.assertEqual(self.find_element("#empty").text, "No rows match “404 2025-03-02 200”.")

    def test_enter_and_down_move_from_the_filter_to_the_table(self) -> None:
        self.open_trees_page("--rollup")
        for key in Keys.ENTER, Keys.DOWN:
            self.press_keys("/", key)
            self.assertEqual(self.browser.switch_to.active_element.get_attribute("id"), "grid")

    def test_pivot_of_averages_fits_and_has_a_legend(self) -> None:
        self.set_window_size(1280, 720)
        cells = [(f"shop{shop}", f"2025-{month:02}", 10 * shop + month) for shop in range(5) for month in range(1, 13)]
        cells += cells + [(shop, month, 1) for shop, month, _ in cells]
        cells.append(("shop0", "2025-06", 40000))
        (self.directory / "shops.csv").write_text("shop,month,v\n" + "".join(f"{s},{m},{v}\n" for s, m, v in cells))
        self.open_page("pivot", "shops.csv", "--on", "month", "--by", "shop", "--agg", "avg(v) as mean")
        grid = self.find_element("#grid")
        self.assertEqual(grid.get_property("scrollWidth"), grid.get_property("clientWidth"))
        self.assertEqual(self.get_rows()[1].split("|")[:3], ["shop1", "7.6667", "8.3333"])
        self.assertEqual(self.find_element("#legend").text.replace("\n", " "), "mean by month 1 35 up to 10,003.3")
        colours = self.get_computed_styles(".heat", "backgroundColor")
        opacities = sorted(float(colour.split(",")[3].strip(" )")) for colour in colours)
        self.assertGreater(opacities[-2] - opacities[0], 0.5)

    def test_narrow_window_shows_labels_with_figures(self) -> None:
        self.set_window_size(390, 760)
        shutil.copy(SALES_PATH, self.directory)
        measures = ", ".join(f"sum(total * {factor}) as m{factor}" for factor in range(1, 13))
        self.open_page("group", "sales.csv", "--by", "region,country,sku", "--agg", measures, "--rollup")
        label, figure = self.browser.find_elements(By.CSS_SELECTOR, "#line-2 .cell")[:2]
        self.assertEqual((label.text, figure.text), ("BR", "1,602.40"))
        self.assertLess(figure.rect["x"] + figure.rect["width"], 390)
        self.press_keys("/", Keys.ENTER)
        for name in "region", "country", "sku", *(f"m{factor}" for factor in range(1, 13)):
            self.press_keys(Keys.TAB)
            header = self.browser.switch_to.active_element
            self.assertEqual(header.text, name)
            self.assertTrue(0 < header.rect["x"] < 390, name)

    def test_numbers_are_aligned_and_never_truncated(self) -> None:
        values = ["-123456789012345678901234567890123456789012345678901234567890.125", *["1.5", "20"] * 1000]
        rows = "".join(f"{index},{values[index - 1]}\n" for index in range(len(values)))
        (self.directory / "long.csv").write_text(f"k,v\n{rows}")
        self.open_page("group", "long.csv", "--by", "k", "--agg", "sum(v)")
        self.assertTrue(self.get_rows()[1].endswith(",234,567,890.125"))
        self.assertEqual(self.browser.execute_script(COUNT_TRUNCATED_NUMBERS_SCRIPT), 0)
        self.assertEqual(len(set(self.browser.execute_script(GET_POINT_POSITIONS_SCRIPT))), 1)

    def test_heading_is_the_file_name(self) -> None:
        self.open_page("group", str(self.directory / "trees.csv"), "--by", "zone")
        self.assertEqual((self.browser.title, self.find_element("h1").text), ("trees.csv", "trees.csv"))
        self.assertEqual(self.find_element("#path").text, str(self.directory / "trees.csv"))

    def test_chart_is_drawn_only_for_a_time_key(self) -> None:
        self.open_trees_page()
        self.assertFalse(self.find_element("#chart").is_displayed())
        (self.directory / "days.csv").write_text(
            "day,k\n2025-03-01,<img src=x>\n2025-03-02,<img src=x>\n2025-03-02,b\n"
        )
        self.open_page("group", "days.csv", "--by", "day,k")
        chart = self.find_element("#chart svg")
        self.assertIn("<img src=x>", chart.text)
        self.assertLess(chart.rect["y"] + chart.rect["height"], self.find_element("#grid").rect["y"])
        self.click_element("Chart")
        self.wait_until(lambda: "chart=closed" in self.browser.current_url)
        self.browser.refresh()
        self.assertFalse(self.find_element("#chart").get_property("open"))
