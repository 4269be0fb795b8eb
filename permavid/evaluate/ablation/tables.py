"""What the scores of many scenes come to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..score import Estimate
from .study import CEILING, Scores

_COLUMNS = {
    "appearance": ("Global: appearance, dB", "{:.2f}"),
    "structure": ("Global: structure, dB", "{:.2f}"),
    "reversion": ("Local: reversion", "{:.1%}"),
    "return": ("Local: return, dB", "{:.2f}"),
    "walk": ("Walk, dB", "{:.2f}"),
    "references": ("References a chunk", "{:.1f}"),
}

Table = dict[str, dict[str, Estimate]]
"""A table of estimates, by setting and then by column."""


@dataclass(frozen=True)
class Summary:
    scenes: Sequence[Scores]

    @property
    def settings(self) -> list[str]:
        """The names of the settings, with the baseline first."""
        return [name for name in self.scenes[0] if name != CEILING]

    def means(self) -> Table:
        return {name: _estimates([scene[name] for scene in self.scenes]) for name in self.scenes[0]}

    def differences(self) -> Table:
        """Subtract the baseline from each setting scene by scene, so that the scenes' own spread drops out."""
        baseline, *others = self.settings
        return {name: _estimates([_less(scene[name], scene[baseline]) for scene in self.scenes]) for name in others}

    def as_json(self) -> dict[str, Any]:
        return {"means": _plain(self.means()), "differences": _plain(self.differences()), "scenes": self.scenes}

    def text(self) -> str:
        """Write the means as a Markdown table, and their differences as another if there are several settings."""
        text = f"Means over {len(self.scenes)} scenes, with 95% intervals:\n\n{_markdown(self.means())}"
        if differences := self.differences():
            text += (
                f"\n\nEach setting less {self.settings[0]}, scene by scene:\n\n{_markdown(differences, signed=True)}"
            )
        return text


def _less(scores: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    return {key: value - baseline[key] for key, value in scores.items() if key in baseline}


def _estimates(scenes: Sequence[Mapping[str, float]]) -> dict[str, Estimate]:
    columns = {key: [scene[key] for scene in scenes if key in scene] for key in _COLUMNS}
    return {key: Estimate.of(values) for key, values in columns.items() if values}


def _plain(table: Table) -> dict[str, Any]:
    return {name: {key: estimate._asdict() for key, estimate in row.items()} for name, row in table.items()}


def _markdown(table: Table, signed: bool = False) -> str:
    columns = {key: column for key, column in _COLUMNS.items() if any(key in row for row in table.values())}
    forms = {key: form.replace(":", ":+") if signed else form for key, (_, form) in columns.items()}
    lines = [["Setting", *(title for title, _ in columns.values())], ["---"] * (len(columns) + 1)]
    lines += [
        [name, *(row[key].text(forms[key]) if key in row else "" for key in forms)] for name, row in table.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
