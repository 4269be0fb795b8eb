import pytest

from permavid.camera.script import EditStep, ScriptError, parse_script


@pytest.mark.parametrize(
    "script",
    [
        "W-49-0.05, LEFT-49-1.0, EDIT: It's Dusk",
        "\ufeffw-49-0.05\r\nleft-49-1\r\nedit: It's Dusk\r\n",
        "w - 49 - 5e-2 ;; j-49-1;edit:It's Dusk,",
        "ｗ－４９－０．０５，left-49-1.0；edit：It's Dusk",
        "w–49—.05,\u00a0left\u221249\u20111.0, edit: “It's Dusk”",
        "w 49 0.05,\tleft, edit: 'It's Dusk'",
        "# the shot, take 2\nw-49-0.05 # in; it's slow\nleft // round\nedit: It's Dusk # late, too\n",
    ],
)
def test_scripts_as_people_type_them(script):
    assert [step.text for step in parse_script(script)] == ["w-49-0.05", "left-49-1", 'edit: "It\'s Dusk"']


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ('edit: "dark, rainy; #1"', EditStep("dark, rainy; #1")),
        ('edit: “a sign saying "open", lit”', EditStep('a sign saying "open", lit')),
        ('edit: "a ""big"", red car"', EditStep('a "big", red car')),
        ('edit: "OPEN" on the door', EditStep('"OPEN" on the door')),
        ("edit: paint the dog's bowl #ff0000", EditStep("paint the dog's bowl #ff0000")),
        ("edit: '80s look", EditStep("'80s look")),
        ("edit: 「把时间改成傍晚，下雨」", EditStep("把时间改成傍晚，下雨")),
        ('edit: "two\r\n  lines"', EditStep("two lines")),
        ("edit: plant a seed here seed=0", EditStep("plant a seed here", seed=0)),
        ('edit: "snow" seed 3', EditStep("snow", seed=3)),
        ("edit: Evening.PNG", EditStep(image="Evening.PNG")),
        ("edit: add a vase Scope=Local mask=my mask.png", EditStep("add a vase", mask="my mask.png", scope="local")),
        (
            r'edit: image=C:\Été\a.png caption="a room, at night"',
            EditStep(image=r"C:\Été\a.png", caption="a room, at night"),
        ),
    ],
)
def test_edit_steps(text, step):
    script = f"w, {text}, s"
    _, found, last = parse_script(script)
    assert (found, last.text) == (step, "s-49-0.1")
    assert script[slice(*found.span)] == text
    assert parse_script(found.text) == (step,)


@pytest.mark.parametrize(
    ("script", "canonical"),
    [
        ("Pan Left by 45 deg over 25 frames, ", "turn left 45 for 25 frames"),
        ("forward 25 frames", "forward 1 for 25 frames"),
        ("forward 2 ease in 25 frames", "forward 2 for 25 frames ease"),
        ("forward 2 seed 0 ease in and out", "forward 2 for 49 frames ease seed 0"),
        ("return to 12", "go back to frame 12 for 49 frames"),
        ("w-9-0.2, a seed=7", "a-9-0.2 seed 7"),
        ("w-9-0.2, look up", "tilt up 30 for 49 frames"),
        ("w-9-0.2, hold 5, s", "s-9-0.2"),
    ],
)
def test_the_last_steps_text_stands_alone(script, canonical):
    assert parse_script(script)[-1].text == canonical


def test_a_seed_belongs_to_one_move():
    assert [move.seed for move in parse_script("w seed 18446744073709551615, s")] == [2**64 - 1, None]


@pytest.mark.parametrize(
    ("script", "culprit", "cause"),
    [
        ("w\nfoward 2", "foward 2", "line 2.*Did you mean 'forward'"),
        ("w-999999999", "999999999", "2 to 100,000"),
        pytest.param("w-" + "9" * 5000, "9" * 5000, "2 to 100,000", id="5000 digits"),
        ("w-60000, s, a", "s", "limit of 100,000 frames"),
        ("w-49-1e999", "1e999", "limit"),
        ("w-49-0,05", "05", "decimals with a point"),
        ("left 30", "30", "turn left 30"),
        ("forward 2 degrees", "degrees", "doesn't belong"),
        ("forward and back", "and back", "each once"),
        ("orbit left around 400 240", "around 400 240", "fractions"),
        ("orbit left radius 0", "radius 0", "above 0"),
        ("edit: dark, rainy", "rainy", "in quotes"),
        ('edit: "dark, s', '"dark', "never closed"),
        ("edit:", "edit:", "either a prompt or image"),
        ("edit: snow image=a.png", "edit: snow image=a.png", "either a prompt or image"),
        ("edit: snow scope=all", "scope=all", "auto, global, local, grade"),
        ("edit: snow seed=x", "seed=x", "with a number"),
        (b"edit: caf\xe9".decode(errors="replace"), "\ufffd", "UTF-8"),
        ("# nothing", "# nothing", "empty"),
        pytest.param(" " * 100_000 + "w", "w", "limit is 100,000", id="too long"),
    ],
)
def test_mistakes_are_pointed_at(script, culprit, cause):
    with pytest.raises(ScriptError, match=cause) as caught:
        parse_script(script)
    assert script[slice(*caught.value.span)] == culprit
