"""Keys, the pointer, the address, and living inside another document."""

from sympy import Rational

import exactmdp as em
from exactmdp import examples
from tests.pages.reading import Reader

ROBOT = examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)


def test_the_keys_and_a_drag_stop_at_a_breakpoint(show):
    page = show(em.page(ROBOT, at={"gamma": 0.54}))
    slider, seen = page.host.get_by_role("slider", name="gamma"), []
    for _ in range(3):
        slider.press("ArrowRight")
        seen.append(page.box("gamma").input_value())
    assert seen == ["0.55", "5/9", "0.57"]
    mark, rail = page.host.locator(".marks button").bounding_box(), slider.bounding_box()
    page.tab.mouse.click(mark["x"] + mark["width"] / 2, rail["y"] + 4)
    assert "In low, wait gives way to recharge" in page.status
    page.host.locator("[data-state='0']:visible").press("ArrowRight")
    assert page.texts(".badge") == ["", "tied for best", "tied for best"]


def test_the_box_takes_decimals_and_fractions_only(show):
    page = show(em.page(ROBOT))
    for text, value in [("5/9", "5/9"), (" .25", "0.25"), ("1e-1", "0.1"), ("0.3/0.9", "1/3")]:
        page.box("gamma").fill(text)
        page.box("gamma").press("Enter")
        assert page.box("gamma").input_value() == value
    for text in ("", "0,9", "1/0", "gamma", "1e999999"):
        page.type(gamma=text)
        assert "0.9 or 5/9" in page.texts(".hint")[0]
    page.shows_optimum(ROBOT, gamma=Rational(1, 3))


def test_the_address_keeps_the_view(show):
    page = show(em.page(ROBOT), "#gamma=oops&show-state=99&show-track=-1")
    page.type(gamma="2/3")
    page.shows_backups("low", ROBOT, em.solve(ROBOT.subs(gamma="2/3")).q_values)
    page.press("Fractions")
    page.tab.wait_for_url("**#gamma=2/3&show-state=1&show-fractions=1")
    before = page.texts("article")
    page.tab.reload()
    assert page.texts("article") == before


def test_pages_in_one_document_keep_apart(show):
    made = em.page(ROBOT)
    style = "<!doctype html><style>button { display: none }</style><h2>Notes</h2>"
    first = show(style + made.fragment("a") + made._repr_html_() * 2, "?from=mail#notes")
    pages = [Reader(first.tab, i) for i in range(3)]
    for page, gamma in zip(pages, ("0.1", "0.2", "0.3"), strict=True):
        page.type(gamma=gamma)
    first.tab.wait_for_url(lambda url: url.count("gamma") == 3)
    assert "?from=mail&a.gamma=0.1&" in first.tab.url and first.tab.url.endswith("#notes")
    first.tab.reload()
    assert [page.box("gamma").input_value() for page in pages] == ["0.1", "0.2", "0.3"]
    assert first.host.get_by_role("button", name="Fractions").is_visible()
    assert first.tab.evaluate("getComputedStyle(document.querySelector('h2')).fontWeight") == "700"


def test_names_stay_text(show):
    name, action = "</script><b>x", "<img src=x>$\\{&"
    table = {name: {action: [(1, "end", "r")], "b": [("1/2", name, 1), ("1/2", "end", 0)]}}
    for grid in (None, [[name, "end"]]):
        made = em.page(em.MDP(table, discount=1, terminal=["end"], grid=grid), at={"r": 5}, title=name)
        assert name not in made.html()
        page = show(made)
        assert page.tab.title() == name and page.texts("h1") == [name]
        assert page.places[0][2] == f"{name}, 5, {action}" and name in page.texts(".drawing")[0]
        assert page.tab.locator("img").count() == 0 and "x" not in page.tab.locator("b").all_text_contents()


def test_nothing_is_wider_than_a_phone(show):
    for mdp in (examples.recycling_robot(), examples.cliff_walking()):
        tab = show(em.page(mdp)).tab
        tab.set_viewport_size({"width": 360, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
