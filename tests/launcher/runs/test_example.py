import json

from oarlock.reports.terminal import summary
from oarlock.runs import example
from oarlock.tracking import pyfunc
from tests.support.reports import finished, said
from tests.support.runs import new_run

TEXT = "北京大学在海淀区。"


def having_chosen(text, *words, **options):
    run = new_run(*words, **options)
    run.log_event({"type": "example", "input": str(text)})
    run.model.mkdir()
    return finished(run)


def test_the_summary_the_report_and_the_logged_model_show_the_held_out_text(tmp_path):
    run = having_chosen(TEXT)
    assert TEXT in list(summary.of_run(run.result()))[-1].plain
    assert TEXT in said(run, "commands")
    pyfunc.assemble(run, tmp_path / "logged")
    assert json.loads((tmp_path / "logged/input_example.json").read_bytes()) == [TEXT]


def test_an_example_of_the_user_s_own_keeps_the_data_out_of_the_logged_model():
    run = having_chosen(TEXT, "run.example=3 4")
    assert (example.as_argument(run), example.as_request(run)) == ("3 4", "3 4")


def test_an_older_run_has_the_recipe_s_example():
    assert example.as_argument(finished(new_run())) == "1 2"


def test_a_photo_is_named_while_it_exists_and_never_travels(tmp_path):
    (photo := tmp_path / "rose.jpg").touch()
    run = having_chosen(photo, recipe="hub_image")
    assert example.as_argument(run) == str(photo)
    assert example.as_request(run) == run.read_job().config.recipe.predict_example
    photo.unlink()
    assert example.as_argument(run) == "photo.jpg"
