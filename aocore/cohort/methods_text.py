"""A paper's methods paragraph, written from what was run."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from aocore.cohort.cone_outcomes import Measure, Place
from aocore.cohort.group_study import GroupStudy
from aocore.wording import counted, listed

# By the words that cite each in the text.
_REFERENCES = {
    "Bates et al. 2015": "Bates D, Mächler M, Bolker B, Walker S. Fitting linear mixed-effects "
    "models using lme4. J Stat Softw 2015;67(1):1-48.",
    "Bennett et al. 1994": "Bennett AG, Rudnicka AR, Edgar DF. Improvements on Littmann's method "
    "of determining the size of retinal features by fundus photography. Graefes Arch Clin Exp "
    "Ophthalmol 1994;232:361-367.",
    "Bland and Altman 1986": "Bland JM, Altman DG. Statistical methods for assessing agreement "
    "between two methods of clinical measurement. Lancet 1986;327(8476):307-310.",
    "Kuznetsova et al. 2017": "Kuznetsova A, Brockhoff PB, Christensen RHB. lmerTest package: "
    "tests in linear mixed effects models. J Stat Softw 2017;82(13):1-26.",
    "Lazareva et al. 2017": "Lazareva A, Asad M, Slabaugh G. Learning to deblur adaptive optics "
    "retinal images. ICIAR 2017, Montreal.",
    "Sampson et al. 2021": "Sampson DM, Alonso-Caneiro D, Chew AL, et al. Evaluation of focus and "
    "deep learning methods for automated image grading and factors influencing image quality in "
    "adaptive optics ophthalmoscopy. Sci Rep 2021. doi:10.1038/s41598-021-96068-2",
    "Shrout and Fleiss 1979": "Shrout PE, Fleiss JL. Intraclass correlations: uses in assessing "
    "rater reliability. Psychol Bull 1979;86:420-428.",
}
_SCALES = {
    "bennett": "from the eye's axial length (Bennett et al. 1994)",
    "metricks": "as 291 µm per degree, in proportion to the axial length over 24 mm",
    "given": "as entered",
    "assumed-24mm": "in degrees alone, for want of an axial length",
}
_RESTORATIONS = {
    "auto": "by estimating the blur with a neural network and inverting it",
    "forest": "by a random forest's estimate of the blur (Lazareva et al. 2017)",
}


@dataclass(frozen=True, eq=False)
class WhatWasRun:
    """`analyses` counts `images` by version, network, model, scale_source and restore."""

    visits: pd.DataFrame
    analyses: pd.DataFrame
    filters: Sequence[str]
    edited_visits: int


def methods_text(run: WhatWasRun, statistics: str = "") -> str:
    """Write the paragraph for the data, then the one for `statistics`, then their references."""
    paragraphs = [text for text in (_data_paragraph(run), statistics) if text]
    cited = [entry for words, entry in _REFERENCES.items() if words in " ".join(paragraphs)]
    references = ["\n".join(["References", *cited])] if cited else []
    return "\n\n".join([*paragraphs, *references]) + "\n"


def describe_measure(measure: Measure, place: Place) -> str:
    pooled = ""
    if len(place.regions) > 1:
        pooled = " Each visit gave the mean of the loci that its eye had most often measured."
    return (
        f"The outcome was {measure.name.lower()} ({measure.unit}) at {place.label}, which "
        f"{measure.meaning}.{pooled}"
    )


def describe_group_study(study: GroupStudy) -> str:
    fit, question = study.fit, study.question
    if fit is None:
        return ""
    fixed = ["group"] if fit.design.group else []
    visits = "All visits were used."
    if not question.over_time and not study.rows.duplicated(["subject", "eye"]).any():
        visits = "Each eye gave one visit, its earliest."
    if question.over_time:
        fixed.append("years since the subject's first visit")
        fixed += ["their interaction"] if fit.design.group else []
    fixed += [f"{factor.name.lower()} at the eye's first visit" for factor in question.covariates]
    random = {
        "a random intercept for each subject": fit.random_parts.subject,
        "a random slope for each subject": fit.random_parts.slope,
        "a random intercept for each eye within its subject": fit.random_parts.eye,
    }
    parts = [f"fixed effects of {listed(fixed)}" if fixed else "one overall mean"]
    parts += [words for words, was_fitted in random.items() if was_fitted]
    if fit.random_parts.subject:
        model = (
            f"a linear mixed model with {', and '.join([parts[0], listed(parts[1:])])}, by "
            "restricted maximum likelihood (Bates et al. 2015). The 95% intervals and p values use "
            "Satterthwaite's degrees of freedom (Kuznetsova et al. 2017), and"
        )
    else:
        model = f"a linear model with {parts[0]}. The 95% intervals and p values"
    left_out = [
        f"{counted(row.rows, 'visit')} ({row.reason.lower()})"
        for row in study.left_out.itertuples()
    ]
    return (
        f"{describe_measure(question.measure, question.place)} {visits} "
        f"{counted(fit.rows, 'visit')} of {counted(fit.subjects, 'subject')} were fitted with "
        f"{model} are not adjusted for multiple comparisons."
        + (f" Left out: {listed(left_out)}." if left_out else "")
    )


def describe_repeatability(repeats: str, measurements: int, subjects: int) -> str:
    return (
        f"Agreement between {repeats} was measured on {counted(measurements, 'measurement')} of "
        f"{counted(subjects, 'subject')}, by the one-way intraclass correlation ICC(1,1) (Shrout "
        "and Fleiss 1979), the coefficient of repeatability (2.77 times the within-subject SD) and "
        "95% limits of agreement (Bland and Altman 1986). Intervals take their degrees of freedom "
        "from the number of subjects."
    )


def _data_paragraph(run: WhatWasRun) -> str:
    visits, analyses = run.visits, run.analyses
    if analyses.empty:
        return "No image has been analysed."
    eyes = len(visits[["subject", "eye"]].dropna().drop_duplicates())
    sentences = [
        "These data are simulated, in whole or in part." if visits.simulated.any() else "",
        f"Adaptive optics images of {counted(len(visits), 'visit')} ({counted(eyes, 'eye')} of "
        f"{counted(visits.subject.nunique(), 'subject')}; {counted(analyses.images.sum(), 'image')}"
        f") were analysed with aocore {_each(analyses, 'version')}.",
        f"The selection was: {'; '.join(run.filters)}." if run.filters else "",
        f"Retinal scale was taken {_each(analyses, 'scale_source', _SCALES)}.",
        f"Cones were counted by a neural network trained on simulated images (SHA-256 "
        f"{_each(analyses, 'network')}).",
        "Windows of 50 µm were graded in three categories of image quality (Sampson et al. 2021) "
        f"by the grading model {_each(analyses, 'model')}.",
    ]
    restored = analyses[analyses.restore != "none"]
    if not restored.empty:
        sentences.append(
            f"For display, contrast and sharpness, images were restored "
            f"{_each(restored, 'restore', _RESTORATIONS)}; grades used unrestored pixels."
        )
    placed = visits.fovea_source.dropna()
    if len(placed):
        sentences.append(
            f"A person confirmed the fovea in {(placed == 'confirmed').sum():,} of "
            f"{counted(len(placed), 'montage')}, and corrected grades or cones in "
            f"{counted(run.edited_visits, 'visit')}."
        )
    if signed_off := visits.signed_off.sum():
        sentences.append(f"The results of {counted(signed_off, 'visit')} were frozen at sign-off.")
    return " ".join(filter(None, sentences))


def _each(analyses: pd.DataFrame, column: str, words: dict[str, str] | None = None) -> str:
    """List a column's values in `words`, each with its count of images if there are several."""
    counts = analyses.groupby(column).images.sum().sort_values(ascending=False)
    names = [
        words.get(value, f"by the method “{value}”") if words else value for value in counts.index
    ]
    if len(counts) > 1:
        names = [f"{name} for {counted(n, 'image')}" for name, n in zip(names, counts, strict=True)]
    return listed(names)
