import gc
import json
import os
import re
import shlex
from functools import cache
from pathlib import Path

gc.freeze()  # or each import makes the collector walk all of Snakemake

from cdlearn._utils.files import sha256
from cdlearn.benchmark.code_digest import code_digest, digest, target_modules
from cdlearn.benchmark.named_files import encoder_folders, files_digest, picture_files
from cdlearn.datasets.public.pins import RAW, pin_of, pinned_files, pinned_folders, pins
from cdlearn.experiment.layout import DECAY_SEARCH
from cdlearn.experiment.protocols import module_of, reference_to
from cdlearn.paper.design import CDL_LD
from cdlearn.tracking.store import tracking_uri
from cdlearn.training.specification import FitJob
from cdlearn.workflow.launch import Launch
from cdlearn.workflow.steps import MODULE_OF

launch = Launch(config, workflow)
experiment, layout, targets = launch.experiment, launch.layout, launch.targets

if experiment.reuses_published:  # it imports scikit-learn, which would delay every other run by seconds
    from cdlearn.benchmark import probe
    from cdlearn.benchmark import reuse

MAY_REUSE = experiment.reuses_published and probe.may_reuse(experiment)
LOGS = layout.root / "logs"
ENVIRONMENT = "../../environment.yml"
TO_ENCODE = list(filter(experiment.is_encoded, experiment.datasets))


onstart:
    launch.start()


onsuccess:
    launch.succeed()


onerror:
    launch.fail()


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"  # an empty constraint would allow anything


wildcard_constraints:
    dataset=one_of(experiment.datasets),
    method=one_of(targets.methods),


# Each rule has its settings in `params`, with a digest of its code and of any file that is the user's.


def code(step, *modules):
    return code_digest(MODULE_OF[step], *modules)


def content(paths):
    return digest(*(sha256(Path(path)).encode() for path in paths))


def as_inputs(paths):
    """Users' files. Their content decides, not their date. Snakemake would take braces for wildcards."""
    return [ancient(str(path)) for path in paths if "{" not in str(path)]


def options(**values):
    """Options for a command line. Those without a value are left out."""
    words = []
    for key, value in values.items():
        flag = f"--{key.replace('_', '-')}"
        if value is True:
            words.append(flag)
        elif isinstance(value, dict) and value:
            words += [flag, json.dumps(value, ensure_ascii=False)]
        elif value is not False and value not in (None, {}):
            words += [flag, str(value)]
    return shlex.join(words)


def overrides(wildcards, output):
    """Taking `output` keeps this from triggering a run: the same settings can be spelt in many ways."""
    return shlex.join([*launch.request.overrides, *(f"--without={name}" for name in launch.request.missing)])


def source(wildcards):
    return experiment.datasets[wildcards.dataset]


def pictures(wildcards):
    return picture_files(source(wildcards).reading)


def method(wildcards):
    return targets.methods[wildcards.method]


def construct_options(wildcards):
    prepare = reference_to(experiment.protocol, "prepare")
    return options(builder=source(wildcards).builder, reading=source(wildcards).reading, prepare=prepare)


def construct_code(wildcards):
    return code("construct", source(wildcards).builder.partition(":")[0], module_of(experiment.protocol, "prepare"))


def split_options(wildcards):
    return options(
        splitter=reference_to(experiment.protocol, "split"),
        seeds=experiment.seeds,
        test_fraction=experiment.test_fraction,
        folds=experiment.design.folds,
        by=source(wildcards).split,
    )


def fit_data(wildcards):
    is_raw = method(wildcards).spec.takes_raw_items and wildcards.dataset in TO_ENCODE
    return (layout.unencoded if is_raw else layout.dataset)(wildcards.dataset)


def fit_options(wildcards):
    folder = method(wildcards).predictions
    job = FitJob(
        experiment.name,
        wildcards.dataset,
        wildcards.method,
        settings=method(wildcards).settings_on(wildcards.dataset),
        predictions=folder and str(folder / wildcards.dataset),
        view=reference_to(experiment.protocol, "training_view"),
        anchors=method(wildcards).protocol.anchors,
        choose_anchors=method(wildcards).spec.choose_anchors,
        by_groups=source(wildcards).split == "groups",
        damage=dict(method(wildcards).damage),
        n_models=targets.models_kept[wildcards.method],
        reuses=bool(published_method(wildcards)),
        probe=next(map(str, probe_finding(wildcards)), None),
    )
    return options(job=job._asdict())


def published_method(wildcards):
    """The id under which its settings are published. The job itself compares the data and the splits."""
    if MAY_REUSE and not method(wildcards).damage:
        for fit in reuse.fits_of(method(wildcards).spec.on_dataset(wildcards.dataset)).values():
            return fit.method


def probe_finding(wildcards):
    published = published_method(wildcards)
    return [layout.probe(published)] if published and probe.is_needed(published) else []


@cache
def published_content():
    published = reuse.published_layout()
    return content([published.experiment, published.fingerprints, published.scores, published.probe_scores])


def fit_content(wildcards):
    return published_content() if published_method(wildcards) else content(predictions_made_elsewhere(wildcards))


def fit_code(wildcards):
    settings = method(wildcards).settings_on(wildcards.dataset)
    classes = target_modules(settings)
    return code("fit", module_of(experiment.protocol, "training_view"), *classes) + files_digest(settings)


def predictions_made_elsewhere(wildcards):
    return method(wildcards).prediction_files(wildcards.dataset, experiment.n_splits)


def cdl_ld(wildcards):
    return experiment.methods[CDL_LD].settings_on(wildcards.dataset)


def method_resource(name):
    """Only a cluster is asked for these. The rule that has no method among its wildcards trains CDL-LD."""
    return lambda wildcards: targets.methods[wildcards.get("method", CDL_LD)].resources_on(wildcards.dataset)[name]


def scoring_code(step, *modules):
    metrics = [metric.settings for metric in experiment.user_metrics]
    files = "".join(map(files_digest, metrics))
    return code(step, type(experiment.protocol).__module__, *target_modules(metrics), *modules) + files


def study_inputs(wildcards):
    datasets = experiment.studies[wildcards.study].datasets
    return [*map(layout.dataset, datasets), *map(layout.splits, datasets), *targets.study_fits[wildcards.study]]


def exhibit_names(kind):
    return one_of(name for other, name in targets.exhibits if other == kind)


def exhibit_inputs(kind):
    """A whole run writes no table unless every fit succeeded, so there even those that use no fit wait for the scores."""

    def inputs(wildcards):
        gate = [layout.scores] if launch.snakemake.asks_for_everything or layout.scores.exists() else []
        return list(dict.fromkeys([*targets.inputs_of(targets.exhibits[kind, wildcards.name]), *gate]))

    return inputs


def exhibit_code(kind):
    return lambda wildcards: scoring_code("render", targets.exhibits[kind, wildcards.name].module)


def picture(wildcards):
    return [experiment.showcase.picture] if experiment.showcase.picture and wildcards.name == "example" else []


def tracked_predictions(wildcards):
    return [layout.predictions(wildcards.dataset, name) for name in experiment.tracked_methods(wildcards.dataset)]


def store():
    """A local store records absolute paths. A server's address may hold a password, so it is not shown."""
    return digest(tracking_uri().encode(), os.fsencode(Path.cwd()))
