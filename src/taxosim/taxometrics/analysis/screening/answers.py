"""From what people answered to scores. What is no answer is refused, unless declared missing."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.files import holds_numbers, labels, numbers, origin, place
from taxosim.files.columns import MISSING, has_code, is_word, listing, plain
from taxosim.options import named
from taxosim.taxometrics.analysis.screening.selection import Columns, Selection
from taxosim.taxometrics.method.indicators import Floats

_LARGEST = 1e100
_MOST_ANSWERS = 15
_NO_ANSWER = re.compile(
    r"(i )?(don'?t|do not|does ?n[o']t) (know|remember|recall)|dk|unknown|no (idea|opinion)"
    r"|(i )?(can'?t|can ?not) (say|choose|tell|answer|rate|judge)|not sure|unsure"
    r"|(i )?refus\w+( to answer)?|(i )?declined?( to \w+)?"
    r"|(i'?d? )?(would )?(prefer|rather|choose|do not wish|don'?t wish|don'?t want)( not)?( to)?"
    r"( not)? (say|answer|respond|disclose)"
    r"|not? (answer(ed)?|response|applicable|asked|ascertained|stated|available|administered)"
    r"|inapplicable|iap|na|(\w+ )?missing( \w+)?|(\w+ )?skip(ped)?|blank"
    r"|(ich )?weiss (es )?nicht|keine angabe|verweigert|ne sai[st] pas|nsp|refus|sans réponse"
    r"|no (sabe|sé|contesta|responde)|non so|não sabe|weet (ik )?niet|geen antwoord"
)


def is_no_answer(label: str, scale: Iterable[str]) -> bool:
    """Whether a label says "don't know", "refused" or the like, among the labels of its scale."""
    text = plain(label).replace("n/a", "na")
    if "sure" in text and sum("sure" in plain(other) for other in scale) > 1:
        return False  # the low end of a scale of certainty
    parts = re.split(r"[/,;()\[\]]| or | - ", text)
    return any(_NO_ANSWER.fullmatch(part.strip(" .:=-0123456789")) for part in parts)


class Answers(NamedTuple):
    """A column's distinct answers, and each row's position among them; -1 where it is missing."""

    texts: list[str]
    places: NDArray[np.intp]

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, selection: Selection) -> "Answers":
        text = labels(frame, name, missing=selection.codes(name))
        places, texts = pd.factorize(np.where(text == "", np.array(None), text))
        return cls(texts.tolist(), places)

    def on(self, scale: list[str]) -> Floats:
        """Each row's score, NaN for an answer that the scale lacks."""
        points = {plain(answer): point for point, answer in enumerate(scale, 1)}
        scores = [points.get(plain(text), np.nan) for text in self.texts]
        return np.array([*scores, np.nan])[self.places]


def fitting_scales(frame: pd.DataFrame, name: str, selection: Selection) -> list[list[str]]:
    """The scales that have most of the column's answers, the shortest first.

    Labelled codes are scores already, so a scale replaces them only if it has every label.
    """
    if not selection.scales:
        return []
    coded = name in origin(frame).value_labels
    if not coded and pd.api.types.is_numeric_dtype(frame[name]):
        return []
    answers = Answers.of(frame, name, selection)
    words, given = set(map(plain, filter(is_word, answers.texts))), (answers.places >= 0).sum()
    scales = [scale for scale in selection.scales if words & set(map(plain, scale))]
    counts = [np.isfinite(answers.on(scale)).sum() for scale in scales]
    enough = max([given if coded else given / 4, *counts])
    return sorted((s for s, count in zip(scales, counts, strict=True) if count >= enough), key=len)


class Scores(NamedTuple):
    """The columns' scores, and the scale of each that had text answers."""

    table: Columns
    scales: dict[str, list[str]]
    warnings: list[str]


def read_scores(frame: pd.DataFrame, names: list[str], selection: Selection) -> Scores:
    found, used = Scores({}, {}, []), set[str]()
    for name in names:
        if not (scales := fitting_scales(frame, name, selection)):
            found.table[name] = _numbers(frame, name, names, selection)
            continue
        answers = Answers.of(frame, name, selection)
        found.table[name] = scores = answers.on(scale := scales[0])
        found.scales[name] = scale
        used.update(map(plain, answers.texts))
        if (outside := np.isnan(scores) & (answers.places >= 0)).any():
            others = [answers.texts[at] for at in pd.unique(answers.places[outside])]
            raise InputError(
                f"{place(frame, frame.index[outside][0], name)}: the scale {listing(scale)} "
                f"lacks {listing(others)}. Add an answer to {named('scale')}, or declare what is "
                f"none with {named('missing', *others[:8])}."
            )
        if any(np.nanmax(np.abs(answers.on(other) - scores)) > 0 for other in scales[1:]):
            found.warnings.append(
                f"The answers of {name!r} fit several scales. The shortest is used: "
                f"{listing(scale)}."
            )
    for scale in selection.scales:
        if none := [end for end in (scale[0], scale[-1]) if is_no_answer(end, scale)]:
            found.warnings.append(
                f"Scored as an end of the scale: {listing(none)}. If that is no answer, move it "
                f"from {named('scale')} to {named('missing')}."
            )
        if idle := [answer for answer in scale if plain(answer) not in used]:
            found.warnings.append(f"In {named('scale')}, but no case's answer: {listing(idle)}.")
    return found


def _numbers(frame: pd.DataFrame, name: str, names: list[str], selection: Selection) -> Floats:
    try:
        values = numbers(frame, name, missing=selection.codes(name))
    except InputError as error:
        if scale_advice(frame, [name], selection):
            advice = scale_advice(frame, names, selection)
            raise InputError(f"{origin(frame).name}: {advice}") from None
        words = list(filter(is_word, Answers.of(frame, name, selection).texts))
        if not 0 < len(words) <= _MOST_ANSWERS:
            raise
        raise InputError(f"{error} Or declare it with {named('missing', *words)}.") from None
    if (size := magnitude(values)) > _LARGEST or 0 < size < 1 / _LARGEST:
        raise InputError(
            f"Column {name!r} has values of size {size:g}, beyond what can be computed with. "
            f"Rescale it, or declare a code with {named('missing')}."
        )
    return values


def magnitude(values: Floats) -> float:
    """The largest absolute value."""
    return float(np.fmax.reduce(np.abs(values), initial=0))


def scale_advice(
    frame: pd.DataFrame, names: list[str], selection: Selection, *, shared_by: int = 1
) -> str:
    """Lists the sets of text answers that so many of these columns share. Empty without any."""
    sets: list[tuple[list[str], dict[str, str]]] = []
    for name in names:
        if pd.api.types.is_numeric_dtype(frame[name]) or fitting_scales(frame, name, selection):
            continue
        texts = Answers.of(frame, name, selection).texts
        if not 1 < len(texts) <= _MOST_ANSWERS:
            continue
        stray = sum(is_word(text) and not is_no_answer(text, texts) for text in texts) < 2
        if stray and holds_numbers(frame, name, missing=selection.codes(name)):
            continue
        own = {plain(text): text for text in texts}
        alike = [each for each in sets if 2 * len(own.keys() & each[1].keys()) > len(own)]
        if not alike:
            sets.append(([], {}))
        columns, answers = (alike or sets)[-1]
        columns.append(name)
        answers |= own
    sets.sort(key=lambda each: -len(each[0]))
    sets = [each for each in sets if len(each[0]) >= shared_by][:8]
    if not sets:
        return ""
    listed = [
        f"{listing(columns, 3)} {'have' if columns[1:] else 'has'} the text answers "
        f"{listing(sorted(answers.values()), 2 * _MOST_ANSWERS)}"
        for columns, answers in sets
    ]
    texts = list({text: None for _, answers in sets for text in answers.values()})
    none = [text for text in texts if is_no_answer(text, texts)]
    declare = f", and declare what is no answer with {named('missing', *none)}" if none else ""
    return (
        f"{'; '.join(listed)}. To score them 1, 2, 3, ..., list each scale's answers from lowest "
        f"to highest, as in {named('scale', 'Never', 'Sometimes', 'Often')}{declare}."
    )


def screen_labels(frame: pd.DataFrame, table: Columns, keep: list[str]) -> list[str]:
    """Refuse a code outside the scale whose label says that it is no answer.

    Between real answers, "not sure" may be meant as the midpoint, and gets a warning.
    """
    outside: dict[str, list[tuple[float, str]]] = {}
    inside = []
    for name, values in table.items():
        meanings = {} if name in keep else origin(frame).value_labels.get(name, {})
        own = {code: label for code, label in meanings.items() if not isinstance(code, str)}
        none = [code for code, label in own.items() if is_no_answer(label, own.values())]
        for code in (code for code in none if (values == code).any()):
            real = {*own, *np.unique(values[~np.isnan(values)]).tolist()}.difference(none)
            if real and min(real) < code < max(real):
                inside.append((name, own[code]))
            else:
                outside.setdefault(name, []).append((code, own[code]))
    if outside:
        first, *others = outside
        (code, label), *_ = outside[first]
        words = dict.fromkeys(label for own_codes in outside.values() for _, label in own_codes)
        likewise = f" Likewise {listing(others)}." if others else ""
        raise InputError(
            f"In column {first!r}, {(table[first] == code).sum():,} of the cases have the code "
            f"{code:g}, labelled {label!r}, which is no point of its scale.{likewise} "
            "Declare it with "
            f"{named('missing', *words)}, or confirm real scores with {named('keep', *outside)}."
        )
    return [
        f"{label!r} lies between other answers of {listing(n for n, w in inside if w == label)} "
        f"and is scored. If it is no answer, declare it with {named('missing', label)}."
        for label in dict.fromkeys(label for _, label in inside)
    ]


def declared_rows(
    frame: pd.DataFrame, names: list[str], selection: Selection
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Each declared code as it was given, and the rows that have it in one of these columns."""
    for column, codes in selection.missing.items():
        for code in (code for code in codes if plain(code) not in MISSING):
            rows = np.zeros(len(frame), bool)
            for name in (name for name in names if column in (None, name)):
                rows |= has_code(frame, name, code)
            yield (f"{code} in {column}" if column else code), rows
