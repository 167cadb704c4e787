"""Tables 1-6 and Figure 1 in the shape that Marino and Hain gave them."""

from collections.abc import Sequence
from dataclasses import replace

from farfield.corpus.manifests import CLASSES, Segment
from farfield.score.report import published
from farfield.score.report.document import DASH, Cell, Content, Figure, Rows, Table, wer_cell
from farfield.score.report.figures import class_lines, plot_microphones
from farfield.score.statistics import layout
from farfield.score.statistics.layout import Recipe, find
from farfield.score.statistics.scored import ALL, BORROWED, ScoredSet, class_columns
from farfield.score.study import Study


def hours(segments: Sequence[Segment], name: str = ALL) -> float:
    return sum(segment.seconds for segment in segments if name in (ALL, segment.movement)) / 3600


def _hours_cell(segments: Sequence[Segment], name: str) -> Cell:
    amount = hours(segments, name)
    return Cell(f"{amount:.2f}" if amount >= 0.005 else "<0.01" if amount else DASH)


def _beside(study: Study, cells: Sequence[Cell], figures: Sequence[float]) -> list[Cell]:
    """The one place where the paper's figures join ours."""
    if not study.real_ami or study.simulated:
        return list(cells)
    return [replace(cell, paper=str(figures[i])) if i < len(figures) else cell for i, cell in enumerate(cells)]


def _left_out(name: str, needs: str) -> str:
    return f"{name} is left out: it needs {needs}."


def _cell(scored: ScoredSet, recipe: Recipe, name: str) -> Cell:
    row = find(scored, recipe)
    if row is None or name not in scored.classes:
        return Cell(DASH)
    cell = wer_cell(scored.classes[name].wer[row], scored.classes[name].thin)
    return replace(cell, text=cell.text + BORROWED) if scored.rows[row].borrowed else cell


def _class_cells(
    study: Study, scored: ScoredSet, recipe: Recipe, names: list[str], paper: Sequence[float]
) -> list[Cell]:
    figures = dict(zip((*CLASSES, ALL), paper, strict=False))
    return [
        _beside(study, [_cell(scored, recipe, name)], [figures[name]] if name in figures else [])[0] for name in names
    ]


def _having(sets: Sequence[ScoredSet], recipes: Sequence[Recipe]) -> list[ScoredSet]:
    return [scored for scored in sets if any(find(scored, recipe) is not None for recipe in recipes)]


def _columns(sets: Sequence[ScoredSet]) -> list[str]:
    return class_columns(name for scored in sets for name in scored.classes)


def _table_1(study: Study, corpus: Sequence[Segment], prefix: str = "Table 1. ") -> Content:
    title = f"{prefix}Hours of speech by class, {study.origin}"
    if not corpus:
        return "Table 1 is left out: it needs the whole corpus's manifest, which a run of the recipe supplies."
    names = class_columns(segment.movement for segment in corpus)
    if CLASSES[0] not in names:
        return Table(title, names, [[_hours_cell(corpus, name) for name in names]], labels=0)
    cells = _beside(study, [_hours_cell(corpus, name) for name in CLASSES], published.TABLE_1)
    rows: Rows = [["Head movement (H+)", cells[3], cells[1]], ["No movement (H-)", cells[2], cells[0]]]
    note = ", ".join(f"{hours(corpus, name):.2f} h {'in all' if name == ALL else name}" for name in names[4:])
    return Table(title, ["", "Standing", "Sitting"], rows, note=note + ".")


def _table_2(study: Study, sets: Sequence[ScoredSet], prefix: str = "Table 2. ") -> Content:
    names = _columns(sets)
    rows: Rows = []
    for scored in sets:
        segments, paper = scored.segments, published.TABLE_2.get(scored.name, ())
        amounts = [_hours_cell(segments, name) for name in names]
        counts = [len({getattr(segment, key) for segment in segments}) for key in ("speaker", "meeting", "id")]
        rows.append(
            [
                scored.name,
                *_beside(study, amounts, paper[:4] if CLASSES[0] in names else ()),
                *_beside(study, [Cell(f"{count:,}") for count in counts], paper[4:]),
                f"{scored.classes[ALL].words:,}",
            ]
        )
    header = ["Set", *names, "Speakers", "Meetings", "Segments", "Words"]
    return Table(f"{prefix}Test sets, in hours, {study.origin}", header, rows)


def _table_3(study: Study, sets: Sequence[ScoredSet]) -> Content:
    recipe = Recipe("ihm")
    if not (sets := _having(sets, [recipe])):
        return _left_out("Table 3", "ihm with CMN/CVN and the tri model")
    names = _columns(sets)
    rows: Rows = [
        [scored.name, *_class_cells(study, scored, recipe, names, published.TABLE_3.get(scored.name, ()))]
        for scored in sets
    ]
    return Table(
        f"Table 3. {study.metric} (%) on headsets with CMN/CVN, {study.origin}",
        ["Set", *names],
        rows,
        note=_sizes(sets),
    )


def _table_4(study: Study, sets: Sequence[ScoredSet]) -> Content:
    recipes = [Recipe(frontend, "none") for frontend in ("ihm", *layout.BEAMFORMERS.values())]
    if not (sets := _having(sets, recipes[1:])):
        return _left_out("Table 4", "ihm, sdm, ds2, ds4 and ds8 without CMN/CVN")
    rows: Rows = []
    for scored in sets:
        cells = [_cell(scored, recipe, ALL) for recipe in recipes]
        rows.append([scored.name, *_beside(study, cells, published.TABLE_4.get(scored.name, ()))])
    header = ["Set", "Headset", *(f"{count} distant" for count in layout.BEAMFORMERS)]
    return Table(
        f"Table 4. {study.metric} (%) by microphones, without CMN/CVN, {study.origin}", header, rows, note=_sizes(sets)
    )


def _figure_1(study: Study, scored: ScoredSet | None) -> Content:
    if scored is None or not scored.words.any() or not (series := layout.microphone_series(scored)):
        return _left_out("Figure 1", "two or more of sdm, ds2, ds4 and ds8 on NE")
    svg = plot_microphones(class_lines(scored, series), f"NE, {study.origin}", study.metric)
    labels = ", ".join(scored.rows[row].label for row in series.values())
    title = f"Figure 1. {study.metric} by class against the number of microphones, {study.origin}"
    return Figure(title, "figure1.svg", svg, f"Systems: {labels}. Bars are 95 % intervals.")


def _table_5(study: Study, sets: Sequence[ScoredSet]) -> Content:
    recipes = list(layout.TABLE_5.values())
    # Plain ds8 with CMN/CVN is in nearly every experiment, and alone it compares nothing.
    if not (sets := _having(sets, [recipe for recipe in recipes if recipe != Recipe("ds8")])):
        return _left_out("Table 5", "ds8 with and without CMN/CVN, CMLLR and SAT")
    names = _columns(sets)
    rows: Rows = [
        [scored.name, *labels, *_class_cells(study, scored, recipe, names, paper)]
        for scored in sets
        for (labels, recipe), paper in zip(
            layout.TABLE_5.items(), published.TABLE_5.get(scored.name, [()] * len(recipes)), strict=True
        )
    ]
    title = f"Table 5. {study.metric} (%) with adaptation, 8 microphones beamformed, {study.origin}"
    return Table(title, ["Set", "CMN/CVN", "Adaptation", *names], rows, labels=3, note=_sizes(sets))


def _table_6(study: Study, scored: ScoredSet | None) -> Content:
    concatenated = [recipe for recipe in layout.TABLE_6.values() if recipe.model != "tri"]
    if scored is None or not _having([scored], concatenated):
        return _left_out("Table 6", "concat2 and concat4 on NE")
    names = _columns([scored])
    rows: Rows = [
        [*labels, *_class_cells(study, scored, recipe, names, paper)]
        for (labels, recipe), paper in zip(layout.TABLE_6.items(), published.TABLE_6, strict=True)
    ]
    title = f"Table 6. {study.metric} (%) on NE with concatenated channels and CMN/CVN, {study.origin}"
    note = f"SPR is single-pass retraining and 2M two-model re-estimation. {_sizes([scored])}"
    return Table(title, ["Channels", "Training", "Microphones", *names], rows, labels=3, note=note)


def _sizes(sets: Sequence[ScoredSet]) -> str:
    return " ".join(f"{scored.name}: {scored.size}." for scored in sets)


def follows_paper(study: Study, sets: Sequence[ScoredSet]) -> bool:
    """Whether a study has the paper's corpus or any of its sets. Only then is it told what it lacks of the paper."""
    return study.real_ami or any(scored.name in published.TABLE_2 for scored in sets)


def data_blocks(study: Study, sets: Sequence[ScoredSet], corpus: Sequence[Segment]) -> list[Content]:
    """Tables 1 and 2 for any other study."""
    return [_table_1(study, corpus, prefix=""), _table_2(study, sets, prefix="")] if corpus and sets else []


def paper_blocks(study: Study, sets: Sequence[ScoredSet], corpus: Sequence[Segment]) -> list[Content]:
    equal = next((scored for scored in sets if scored.name == "NE"), None)
    blocks = [
        _table_1(study, corpus),
        _table_2(study, sets),
        _table_3(study, sets),
        _table_4(study, sets),
        _figure_1(study, equal),
        _table_5(study, sets),
        _table_6(study, equal),
    ]
    left_out = [block for block in blocks if isinstance(block, str)]
    if left_out:
        experiment = "egs/ami/run.sh" if study.real_ami else "./run.sh --conf conf/experiment/paper.yaml"
        left_out = [" ".join([*left_out, f"{experiment} fills them all."])]
    return [*(block for block in blocks if not isinstance(block, str)), *left_out]


def site_table(study: Study, corpus: Sequence[Segment]) -> Table:
    """How far the classes are tangled with the room, with annotation coverage and with length."""
    names = class_columns(segment.movement for segment in corpus)
    totals = {name: hours(corpus, name) for name in names}
    parts = {
        f"site {site or 'not given'}": [segment for segment in corpus if segment.site == site]
        for site in sorted({segment.site for segment in corpus})
    }
    if CLASSES[0] in names:
        parts["head gestures annotated"] = [segment for segment in corpus if segment.head_annotated]
    rows: Rows = []
    for label, part in parts.items():
        shares = [f"{100 * hours(part, name) / totals[name]:.0f} %" if totals[name] else "" for name in names]
        cells = (replace(_hours_cell(part, name), detail=share) for name, share in zip(names, shares, strict=True))
        rows.append([label, *cells])
    counts = [sum(name in (ALL, segment.movement) for segment in corpus) for name in names]
    lengths = (
        f"{3600 * totals[name] / count:.1f}" if count else DASH for name, count in zip(names, counts, strict=True)
    )
    rows.append(["mean segment (s)", *lengths])
    return Table(f"Hours by class and site, with each one's share of the class, {study.origin}", ["", *names], rows)
