"""`farm mapping`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import Json, Output
from farm.cli.output import notice, print_json, print_table
from farm.cli.tasks import Task
from farm.formats.atomic import write_atomically
from farm.model.errors import InputError
from farm.model.features import CLASSES, SEED, SYNTHETIC, WORK_ITEMS

group = typer.Typer(help="Learn which of two devices runs a kernel faster.", no_args_is_help=True)
TASK = Task.ANALYSIS
app = typer.Typer()
app.add_typer(group, name="mapping")


class Model(StrEnum):
    STATIC = "static"
    GREWE = "grewe"
    BOOSTED = "boosted"


Tables = Annotated[list[Path], typer.Argument(help="Labelled tables of one pair of devices, as `farm label` writes.")]
Synthetic = Annotated[
    list[Path] | None,
    typer.Option(metavar="TABLE", help="One more table, all of whose rows are synthetic. Repeatable."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the folds and the models.")]


@group.command()
def evaluate(
    tables: Tables,
    synthetic: Synthetic = None,
    models: Annotated[
        list[Model] | None, typer.Option("--model", case_sensitive=False, help="Only this one. Repeatable.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the feature space: .png, .svg or .pdf.")] = None,
    seed: Seed = SEED,
    as_json: Json = False,
) -> None:
    """Score the models on real rows: 10-fold, and with one benchmark or one suite left out."""
    from farm.analysis.mapping import evaluation
    from farm.analysis.mapping.plot import draw_feature_space
    from farm.formats.features import read_training_tables

    rows = read_training_tables(tables, synthetic or ())
    if plot:
        write_atomically(plot, draw_feature_space(rows, plot.suffix))
    scores = evaluation.evaluate(rows, [model.value for model in dict.fromkeys(models or Model)], seed)
    if as_json:
        print_json([asdict(score) for score in scores])
        return
    print_table(*evaluation.as_text(scores))


@group.command()
def train(
    tables: Tables,
    output: Output,
    synthetic: Synthetic = None,
    model: Annotated[Model, typer.Option(case_sensitive=False)] = Model.BOOSTED,
    seed: Seed = SEED,
) -> None:
    """Train a model on whole tables, and save it as JSON."""
    from farm.analysis.mapping import training
    from farm.formats.features import read_training_tables

    rows = read_training_tables(tables, synthetic or ())
    forest = training.train(model.value, rows, seed)
    write_atomically(output, forest.model_dump_json())
    of_them = f", {count:,} of them synthetic" if (count := rows[SYNTHETIC].sum()) else ""
    notice(f"wrote {output}: a {forest.model} model from {len(rows):,} rows{of_them}")
    if forest.for_new_kernels and not forest.for_new_kernels.trees:
        choice = CLASSES[forest.for_new_kernels.bias > 0]
        notice(f"it gained too little on benchmarks left out, so it picks the {choice} for every new kernel")


@group.command()
def predict(
    model: Annotated[Path, typer.Argument(help="From `farm mapping train`.")],
    subject: Annotated[Path, typer.Argument(metavar="TABLE_OR_KERNEL", help="A table, or a .cl file.")],
    transfer: Annotated[int | None, typer.Option(min=0, help="Bytes moved, for a .cl file.")] = None,
    wgsize: Annotated[int, typer.Option(min=1, help="The work-group size, for a .cl file.")] = 128,
    as_json: Json = False,
    work_items: Annotated[int | None, typer.Option(min=1, help="The launch's work-items, for a .cl file.")] = None,
) -> None:
    """Pick the device for each row of a table, or each kernel of a file."""
    from farm.analysis.mapping.forest import Forest
    from farm.analysis.mapping.prediction import kernel_table, picks
    from farm.formats.features import read_unlabelled

    forest = Forest.load(model)
    is_kernel = subject.suffix.lower() == ".cl"
    if is_kernel != (transfer is not None):
        raise InputError(f"{subject}: a .cl file needs --transfer BYTES, and a table has that in a column")
    table = read_unlabelled(subject) if transfer is None else kernel_table(subject, transfer, wgsize, work_items)
    if WORK_ITEMS in forest.features and table.reindex(columns=[WORK_ITEMS])[WORK_ITEMS].isna().any():
        remedy = "give --work-items N" if is_kernel else f"fill the column {WORK_ITEMS}"
        notice(f"the model goes by a launch's work-items, and takes its training rows' median for them; {remedy}")
    rows = picks(forest, table)
    if as_json:
        print_json(rows.to_dict("records"))
    else:
        print_table(list(rows.columns), rows.itertuples(index=False))
