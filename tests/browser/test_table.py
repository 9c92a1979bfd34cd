"""Browser tests of the HTML page's table: drilling, dimensions, sorting, filtering and escaping."""

import csv
import shutil

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from fixture import SALES_PATH, PageTestCase


class TableTests(PageTestCase):
    def test_drill_down_shows_computed_subtotals(self) -> None:
        self.open_trees_page("--rollup")
        self.click_element("Drill up")
        self.assertEqual(self.get_rows(), ["(all)||6.5|3", "north||2|2", "south||9|2"])
        self.click_element("south")
        self.assertEqual(self.get_rows()[2:], ["south||9|2", "|elm|4|1", "|fir|9|1", "|(null)|10|1"])
        self.click_element("Drill down")
        self.assertEqual(len(self.get_rows()), 8)
        self.click_element("north")
        self.assertEqual(len(self.get_rows()), 6)

    def test_cube_dimensions_can_be_reordered_and_toggled(self) -> None:
        self.open_trees_page("--cube")
        self.click_element("Move kind left")
        self.assertEqual(self.get_rows()[:4], ["(all)||6.5|3", "elm||2|2", "|north|1.5|2", "|south|4|1"])
        self.click_element("zone")
        self.assertEqual(self.get_rows(), ["(all)|6.5|3", "elm|2|2", "fir|9|1", "oak|30|1", "(null)|10|1"])
        self.click_element("zone")
        self.assertIn("|north|30|1", self.get_rows())

    def test_missing_grouping_set_is_disabled(self) -> None:
        self.open_trees_page()
        checkboxes = self.browser.find_elements(By.CSS_SELECTOR, "#dimensions input")
        self.assertEqual([checkbox.is_enabled() for checkbox in checkboxes], [False, False])
        self.assertEqual(self.get_rows()[0], "north|elm|1.5|2")

    def test_missing_subtotal_is_blank(self) -> None:
        self.open_trees_page("--rollup", "--having", "mid > 8")
        self.assertEqual(self.get_rows(), ["south||9|2", "|fir|9|1", "|(null)|10|1", "north|||", "|oak|30|1"])

    def test_sort_orders_siblings(self) -> None:
        self.open_trees_page("--rollup")
        unsorted = self.get_rows()
        self.click_element("mid")
        self.assertEqual([row.split("|")[2] for row in self.get_rows()], ["6.5", "9", "10", "9", "4", "2", "30", "1.5"])
        self.click_element("mid")
        self.assertEqual([row.split("|")[2] for row in self.get_rows()], ["6.5", "2", "1.5", "30", "9", "4", "9", "10"])
        self.click_element("mid")
        self.assertEqual(self.get_rows(), unsorted)

    def test_filter_expands_ancestors_of_matches(self) -> None:
        self.open_trees_page("--rollup")
        self.click_element("Drill up")
        self.press_keys("/", "FI")
        self.assertEqual(self.get_rows(), ["(all)||6.5|3", "south||9|2", "|fir|9|1"])
        self.press_keys(Keys.BACKSPACE, Keys.BACKSPACE)
        self.assertEqual(len(self.get_rows()), 3)

    def test_keyboard_navigation(self) -> None:
        self.open_trees_page("--cube")
        self.press_keys(*[Keys.TAB] * 5, Keys.ENTER)
        self.assertEqual(self.get_rows()[1], "elm||2|2")
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("aria-label"), "Move zone right")
        self.press_keys(*[Keys.TAB] * 3, Keys.DOWN, Keys.DOWN, Keys.LEFT, Keys.LEFT)
        self.assertEqual(self.get_rows()[1:3], ["elm||2|2", "fir||9|1"])
        self.press_keys(Keys.RIGHT)
        self.assertEqual(self.get_rows()[2], "|north|1.5|2")

    def test_bar_width_is_proportional_to_value(self) -> None:
        self.open_page("group", "trees.csv", "--by", "zone", "--agg", "sum(height)")
        north, south = (
            float(width.removesuffix("px")) for width in self.get_computed_styles(".bar", "width", "::before")
        )
        self.assertAlmostEqual(south / north, 23 / 33, places=2)

    def test_pivot_renders_heat_map(self) -> None:
        self.open_page("pivot", "trees.csv", "--on", "kind", "--by", "zone", "--agg", "sum(height)", "--totals")
        self.assertEqual(self.get_rows(), ["(all)|7|9|30|10|56", "north|3||30||33", "south|4|9||10|23"])
        opacities = [
            float(colour.split(",")[3].strip(" )")) for colour in self.get_computed_styles(".heat", "backgroundColor")
        ]
        self.assertEqual(sorted(range(5), key=opacities.__getitem__), [0, 2, 3, 4, 1])

    def test_color_scheme_toggle(self) -> None:
        colours = []
        for scheme in "dark", "light":
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            self.open_page(
                "pivot", str(SALES_PATH), "--on", "sku", "--by", "region,country", "--agg", "sum(total)", "--rollup"
            )
            colours += self.get_computed_styles("body", "backgroundColor")
        self.assertNotEqual(colours[0], colours[1])
        self.click_element("Switch between light and dark")
        self.assertEqual(self.get_computed_styles("body", "backgroundColor"), colours[:1])

    def test_markup_is_escaped(self) -> None:
        markup = '</script><!--<script><img src="x">{{script}}&amp;\\'
        name = "<b>{{result}}.csv"
        with (self.directory / name).open("w") as file:
            csv.writer(file).writerows([["<i>k", "v"], [markup, 1], ["__proto__", 2]])
        self.open_page("group", name, "--by", '"<i>k"', "--rollup")
        self.assertEqual(self.get_rows(), ["(all)|2", f"{markup}|1", "__proto__|1"])
        self.assertIn(name, self.browser.title)
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "img, b, i"), [])

    def test_results_with_no_rows_or_no_keys(self) -> None:
        self.open_trees_page("--where", "height > 99")
        self.assertEqual(self.get_rows(), [])
        self.open_page("group", "trees.csv")
        self.assertEqual(self.get_rows(), ["6"])
        self.open_page("sql", "SELECT owner, height FROM 'trees.csv' WHERE zone = 'north'")
        self.assertEqual(self.get_rows(), ["ada|1", "bo|2", "ada|30"])

    def test_100_000_rows_open_in_two_seconds(self) -> None:
        (self.directory / "big.csv").write_text("a,b,v\n" + "".join(f"g{i % 100},{i},{i}\n" for i in range(100_000)))
        job = "group", "big.csv", "--by", "a,b", "--agg", "sum(v), count(*)", "--rollup"
        self.assertLess(min(self.open_page(*job) for _ in range(3)), 2)
        self.click_element("Drill down")
        self.assertLess(len(self.get_rows()), 100)
        self.browser.find_element(By.ID, "grid").send_keys(Keys.END)
        self.wait_until(lambda: self.get_rows()[-1] == "|99999|99,999|1")

    def test_wide_pivot_pins_key_columns(self) -> None:
        (self.directory / "wide.csv").write_text("k,p\n" + "".join(f"row,p{i}\n" for i in range(900)) + "row,p899\n")
        self.open_page("pivot", "wide.csv", "--on", "p", "--by", "k", "--agg", "count(*)")
        self.assertLess(self.get_rows()[0].count("|"), 50)
        self.browser.execute_script("document.getElementById('grid').scrollLeft = 1e6")
        self.wait_until(lambda: self.get_rows()[0].endswith("|1|2"))
        self.assertTrue(0 < self.browser.find_element(By.XPATH, "//*[text()='row']").rect["x"] < 50)

    def test_manual_cube_example(self) -> None:
        shutil.copy(SALES_PATH, self.directory)
        measures = "sum(total) as revenue, median(total) as median, count(distinct customer) as customers"
        self.open_page("group", "sales.csv", "--by", "region,country,sku", "--agg", measures, "--cube")
        self.click_element("revenue")
        initial_row_count = len(self.get_rows())
        self.click_element("BR")
        self.assertGreater(len(self.get_rows()), initial_row_count)
