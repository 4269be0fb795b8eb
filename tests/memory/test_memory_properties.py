"""Any history of moves and edits."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support.truth import shows, surface
from support.worlds import ROOM, begin, box, fingerprint, night, painted, script

from permavid import Preview
from permavid.scenes.generator import SceneGenerator

moves = st.sampled_from(["w-5-0.1", "s-5-0.1", "a-5-0.1", "left-9-6", "right-9-9", "right-5-3", "up-5-3"])
boxes = st.tuples(st.floats(0, 0.8), st.floats(0, 0.8), st.floats(0.06, 0.2))
steps = st.one_of(moves, moves, st.just("global"), st.tuples(boxes, st.booleans()))
seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def apply(world, step):
    if step == "global":
        return world.edit(night(world), scope="global")
    if isinstance(step, str):
        return world.move(script(step), SceneGenerator(ROOM))
    mask = box(world, *step[0])
    return world.edit(painted(world, mask), mask, geometry=step[1])


@seeded
@given(st.lists(steps, min_size=3, max_size=7), moves)
def test_no_outdated_colour_is_retrieved(history, coming):
    world, outdated, relit = apply(begin(size=(64, 48)), "left-9-6"), set(), set()
    for step in history:
        if step == "global":
            relit |= set(range(len(world) - 1))
        elif not isinstance(step, str):
            points = surface(world.memory.depth(-1), world.path[-1], box(world, *step[0]))
            outdated |= {n for n in range(len(world) - 1) if shows(points, world.memory.depth(n), world.path[n]).any()}
        world = apply(world, step)
        references = world.retrieve(script(coming), fill=True)
        assert not relit & {reference.frame for reference in references if reference.modality == "rgb"}
        assert not world.memory.index.rgb_valid[sorted(outdated | relit)].any()  # So any of these is repaired first.


@settings(seeded, max_examples=10)
@given(st.lists(steps, min_size=2, max_size=4), moves)
def test_no_operation_changes_its_world(history, coming):
    worlds = [begin(size=(64, 48))]
    prints = [fingerprint(worlds[0])]
    for step in history:
        worlds.append(apply(worlds[-1], step))
        prints.append(fingerprint(worlds[-1]))
    for world in worlds:
        world.retrieve(script(coming))
        world.render(script(coming)).rgb[:] = 0
        world.move(script(coming), Preview())
        world.view[:] = 0
    assert list(map(fingerprint, worlds)) == prints


def test_a_world_does_not_share_the_arrays_it_was_given():
    from permavid import World

    image, depth = np.full((32, 32, 3), 90, np.uint8), np.full((32, 32), 2.0)
    world = World.from_image(image, depth)
    image[:], depth[:] = 0, 9
    assert (world.view == 90).all() and (world.memory.depth(0) == 2).all()
