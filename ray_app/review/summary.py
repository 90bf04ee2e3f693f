"""The results of a review sample, for a terminal."""

from epiqal.review.sample import Grades, SampleResult
from ray_app.console import results
from ray_app.display import table


def show_summary(summary: dict[str, SampleResult]) -> None:
    if not summary:
        results.print("No item of this sample has been rated yet.")
        return
    shown = table("The sample, as people rated it", "", *summary)
    found = summary.values()
    shown.add_row("items rated", *(str(result.items) for result in found))
    shown.add_row("reviewers", *(str(result.reviewers) for result in found))
    shown.add_row("label error rate", *(f"{result.label_errors / result.items:.1%}" for result in found))
    shown.add_row("  95% interval", *("{:.1%} to {:.1%}".format(*result.error_interval) for result in found))
    shown.add_row("people's exact match", *(f"{result.exact_match:.3f}" for result in found))
    for name in Grades.model_fields:
        shown.add_row(f"{name}, of 3", *(f"{result.mean_grade[name]:.2f}" for result in found))
        alphas = (result.alpha[name] for result in found)
        shown.add_row("  Krippendorff's alpha", *("-" if alpha is None else f"{alpha:.2f}" for alpha in alphas))
    results.print(shown)
