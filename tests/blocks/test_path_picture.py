"""The picture of the paths: what it shows, and that it is drawn whatever the names."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from PIL import Image

from analysis.catalog.assets import PathStep
from analysis.graph.reach import reach
from blocks.answers.path_picture import MOST_ROWS, outline, paths_png
from tests.catalogs import graph, m, model, t, table

SERVING_RED = (0xB3, 0x26, 0x1E)


def answer(*assets):
    lineage = graph(*assets)
    return lineage.catalog, reach(lineage, assets[0].urn, ["x"])


def fed(name, source):
    return table(name, "x", [source], {"x": f"{source}.x"})


def shop():
    return answer(table("raw", "x"), fed("audit", "raw"), fed("orders", "raw"), model("churn", "orders"))


def colours(png):
    return {colour for _, colour in Image.open(io.BytesIO(png)).convert("RGB").getcolors(1 << 24)}


def test_the_path_to_a_serving_model_comes_first():
    rows, _ = outline(*shop())
    assert [(row.parent, row.name, row.detail, row.via) for row in rows] == [
        (None, "raw", "x · snowflake", ""),
        (0, "orders", "x · table · snowflake", "column"),
        (1, "churn", "serving model · mlflow", "table"),
        (0, "audit", "x · table · snowflake", "column"),
    ]
    assert SERVING_RED in colours(paths_png(*shop()))


def test_a_detour_through_a_table_is_not_drawn_as_certain():
    catalog, found = shop()
    detour = tuple(PathStep(urn, "") for urn in (t("raw"), t("audit"), t("orders"), m("churn")))
    found.reached = tuple(replace(item, path=detour) if item.serving else item for item in found.reached)
    rows, _ = outline(catalog, found)
    assert [(row.depth, row.via) for row in rows if row.name == "orders"] == [(2, "table"), (1, "column")]


def test_each_route_has_a_line_of_its_own():
    catalog, found = answer(table("raw", "x"), fed("orders", "raw"))
    images = []
    for via in ("column", "table", "indirect"):
        found.reached = (replace(found.reached[0], via=via),)
        images.append(Image.open(io.BytesIO(paths_png(catalog, found))))
    assert len({image.crop((0, 0, 150, 240)).tobytes() for image in images}) == 3


def test_a_big_answer_keeps_serving_models_and_some_of_each_kind_and_counts_the_rest():
    models = [model(f"m{n}", "raw", serving=n >= 290) for n in range(300)]
    rows, notes = outline(*answer(table("raw", "x"), fed("orders", "raw"), *models))
    assert len(rows) == MOST_ROWS
    assert [row.name for row in rows[1:11]] == [f"m{n}" for n in range(290, 300)]
    assert "orders" in [row.name for row in rows]
    assert notes[0] == "Not shown: 278 registered models."


def test_a_model_at_the_end_of_a_long_chain_is_still_shown():
    chain = [fed(f"t{n + 1}", f"t{n}") for n in range(40)]
    rows, _ = outline(*answer(table("t0", "x"), *chain, model("churn", "t40")))
    assert [row.name for row in rows[8:11]] == ["t8", "t40", "churn"]
    assert rows[9].detail.startswith("after 31 more steps")
    assert len({row.name for row in rows}) == len(rows)


def test_an_empty_reach_says_so():
    empty = answer(table("raw", "x"))
    assert outline(*empty)[1] == ["The catalog records nothing downstream."]
    assert SERVING_RED not in colours(paths_png(*empty))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", [r"$\frac{$", "顧客 🙂\n\0", "W" * 5000], ids=["maths", "glyphs", "long"])
def test_any_name_is_drawn_as_text_inside_its_box(name):
    image = Image.open(io.BytesIO(paths_png(*answer(table("raw", "x"), fed(name, "raw"))))).convert("RGB")
    margin = image.crop((image.width - 30, 0, image.width, image.height))
    assert [colour for _, colour in margin.getcolors()] == [(255, 255, 255)]


def test_threads_draw_the_same_picture():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: paths_png(*shop()), range(4)))) == 1
