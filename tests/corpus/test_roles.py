import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiqal.corpus.cut import cut
from epiqal.corpus.document import Document, Section
from epiqal.corpus.roles import Role, named_role

NAMED = {
    Role.DISCUSSION: [
        "4. DISCUSSION",
        "IV. Discussion",
        "4 | DISCUSSION",
        "D I S C U S S I O N",
        "Discusión",
        "DISCUSSÃO",
        "Discussion générale",
        "Discussion and conclusions",
        "Summary and Discussion",
        "Discussion of the results",
        "Comment",
    ],
    Role.MERGED: [
        "Results and Discussion",
        "Results/Discussion",
        "3. Resultados e discussão",
        "Résultats et discussion",
    ],
    Role.CONCLUSIONS: ["Concluding remarks", "Conclusiones", "Considerações finais", "5.1 Conclusions and outlook"],
    Role.LIMITATIONS: ["Strengths and limitations of this study", "Limitaciones del estudio", "Forces et limites"],
    Role.METHODS: ["Patients and methods", "Matériel et méthodes", "Material y métodos", "2 Methodology"],
    Role.SUMMARY: ["Author summary", "What is already known on this topic?", "Key messages", "Points clés"],
    Role.BACK_MATTER: ["Role of the funding source", "Authors’ contributions", "Conflitos de interesse"],
    None: ["Focus group discussions", "Interviews and discussions", "Summary statistics", "Limit of detection"],
}


@pytest.mark.parametrize(("title", "role"), [(title, role) for role, titles in NAMED.items() for title in titles])
def test_a_heading_names_its_role(title, role):
    assert named_role(title) is role


def cut_outline(outline):
    """Each `>` nests a heading one level. A section's text is its number."""
    titles = outline.split("; ")
    sections = [Section(title.lstrip(">"), title.count(">") + 1, [f"<{n}>"]) for n, title in enumerate(titles)]
    parts = cut(Document("text", sections), {})
    if parts.masked_text is None:
        return None
    return "".join(
        "S" if f"<{n}>" in parts.masked_text else "w" if f"<{n}>" in parts.text else "-" for n in range(len(titles))
    )


@pytest.mark.parametrize(
    ("outline", "fates"),
    [
        ("Introduction; Results; Discussion; Methods; >Sampling; Conclusions", "SSwSSw"),
        ("Methods; >Limitations; >Analysis; Results; Discussion", "SwSSw"),
        ("Methods; Results; >Cases; >Discussion; >What next", "SSSww"),
        ("Methods; Results; Discussion; Lessons for ports; Main findings; Methods", "SSwwww"),
        ("Methods; Results; Discussion; >Results; >Methods", "SSwww"),
        ("Summary; Methods; Results; Discussion; Summary", "-SSww"),
        ("Methods; >Ethics statement; >Funding; Results; >Disclosure; Discussion; Ethics statement", "SS-SSw-"),
        ("Methods; >Focus group discussions; >Interpretation; Results; Discussion; References; Annex", "SSSSw--"),
        ("Significance; Introduction; Setting; Results; Discussion", "wSSSw"),
        ("Methods; Results; A critical discussion of the model", "SSw"),
        ("Methods; Results and Discussion; Conclusions", None),
        ("Methods; >Results and discussion; General discussion", None),
        ("Methods; Results; Conclusions", None),
        ("Methods; Results; >Discussion; Lessons for ports", "SSww"),
        ("Study 1; >Results; >Discussion; Study 2; >Results; >Discussion", "SSwSSw"),
        ("Discussion", None),
    ],
)
def test_sections_are_shown_withheld_or_left_out(outline, fates):
    assert cut_outline(outline) == fates


HEADINGS = ["Introduction", "Methods", "Results", "Discussion", "Limitations", "Conclusions", "Other", "References"]


@given(st.lists(st.tuples(st.sampled_from(HEADINGS), st.integers(1, 3)), min_size=1, max_size=12))
def test_nothing_under_a_withheld_heading_is_shown(outline):
    fates = cut_outline("; ".join(">" * (level - 1) + title for title, level in outline)) or ""
    withheld_at = None
    for (title, level), fate in zip(outline, fates, strict=False):
        if withheld_at is None or level <= withheld_at:
            withheld_at = level if title in ("Discussion", "Limitations", "Conclusions") else None
        assert withheld_at is None or fate != "S"
