"""Claims from radiology captions and reports."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capcheck.claims.kinds import kind_of
from capcheck.claims.parsing import parse_caption
from capcheck.claims.radiology.recognition import is_report
from capcheck.claims.repair.caption import Mention, repair


def said(caption, kind="object"):
    parsed = parse_caption(caption)
    assert parsed.style == "report"
    return ", ".join(dict.fromkeys(c.concept for c in parsed.claims if c.kind == kind))


def test_a_caption_makes_each_kind_of_claim():
    caption = "Axial CECT shows a large left renal cyst and a stent. No ascites."
    claims = [
        (c.text, c.kind, c.concept, c.subject, c.value) for c in parse_caption(caption).claims
    ]
    assert set(claims) == {
        ("Axial", "setting", "axial plane", None, "axial"),
        ("CECT", "setting", "CT scan", None, "CT"),
        ("CECT", "setting", "contrast-enhanced scan", None, "contrast-enhanced"),
        ("left", "attribute", "left kidney", "kidney", "left"),
        ("left", "attribute", "left cyst", "cyst", "left"),
        ("renal", "object", "kidney", None, None),
        ("cyst", "object", "cyst", None, None),
        ("stent", "object", "stent", None, None),
        ("ascites", "absence", "ascites", None, None),
    }


@pytest.mark.parametrize(
    ("caption", "settings"),
    [
        ("Axial CT of the abdomen", "axial plane, CT scan"),
        ("axial ct of the abdomen", "axial plane, CT scan"),
        ("Sagittal T2 image shows a syrinx.", "sagittal plane, T2-weighted MRI, MRI scan"),
        ("Coronal T2 FLAIR MR image", "coronal plane, FLAIR MRI, MRI scan"),
        ("Magnetic resonance imaging of the knee", "MRI scan"),
        ("Head CT without contrast", "CT scan, non-contrast scan"),
        ("Non-contrast-enhanced computed tomography", "non-contrast scan, CT scan"),
        ("Post-gadolinium T1WI", "contrast-enhanced scan, T1-weighted MRI, MRI scan"),
        ("PA chest radiograph", "frontal view, X-ray"),
        ("Transverse ultrasound of the gallbladder", "axial plane, ultrasound scan"),
        ("PET/CT of the chest", "PET scan"),
        ("CT of the chest; no nodule.", "CT scan"),
        ("CT shows a fracture of T1 and T2.", "CT scan"),
        ("CT: extra-axial mass by the sagittal sinus and coronal suture", "CT scan"),
        ("CT shows lateral wall thickening of the transverse colon.", "CT scan"),
        ("CT shows contrast in the bladder.", "CT scan"),
        ("MRI shows a T2 hyperintense mass, 3 cm in axial diameter.", "MRI scan"),
        ("Axial and coronal CT with and without contrast", "CT scan"),
        ("Axial CT shows a cyst. Sagittal MRI shows a mass.", ""),
        ("CT shows a hepatic cyst. This is an MRI.", "MRI scan"),
        ("Possibly a CT of the pancreas.", ""),
    ],
)
def test_how_the_picture_was_made(caption, settings):
    assert said(caption, "setting") == settings


@pytest.mark.parametrize(
    ("caption", "present", "absent"),
    [
        ("No effusion, edema or pneumothorax.", "", "pleural effusion, edema, pneumothorax"),
        ("No pneumothorax, but right-sided atelectasis.", "atelectasis", "pneumothorax"),
        ("Pneumothorax is not seen.", "", "pneumothorax"),
        (
            "Pneumothorax, edema and cardiomegaly are not seen.",
            "",
            "pneumothorax, edema, cardiomegaly",
        ),
        ("Atelectasis is present, pneumothorax is not.", "atelectasis", "pneumothorax"),
        ("CT: the appendix is not dilated.", "appendix", "dilation in the appendix"),
        ("MRI of the knee shows an effusion.", "knee, effusion", ""),
        ("High-resolution CT shows honeycombing.", "honeycombing", ""),
        ("Pneumothorax: absent.", "", "pneumothorax"),
        ("No left pneumothorax.", "", "left pneumothorax"),
        ("The pneumothorax is not large.", "pneumothorax", ""),
        ("The lungs are clear of consolidation.", "lung", "consolidation"),
        ("CT shows no evidence of a hepatic abscess.", "", "abscess in the liver"),
        ("CT does not show hydronephrosis.", "", "hydronephrosis"),
        ("MRI shows no enhancement of the meningioma.", "", "enhancement"),
        ("No large effusion and no other fracture.", "", ""),
        ("CT shows a non-calcified granuloma.", "granuloma", ""),
        ("On this CT the spleen is absent.", "", "spleen"),
        ("MRI shows agenesis of the corpus callosum.", "agenesis", ""),
        ("CT after resection of the pancreas.", "", ""),
        ("Opacities in both lungs may represent pneumonia.", "opacity, lung", ""),
        ("Pneumothorax cannot be excluded.", "", ""),
        ("Cannot exclude pneumothorax.", "", ""),
        ("CT to rule out appendicitis shows a gallstone.", "gallstone", ""),
        ("Atelectasis or pneumonia.", "", ""),
        ("Findings: Acute appendicitis.", "appendicitis", ""),
        ("Impression: Meningiomas. No haemorrhage.", "meningioma", "hemorrhage"),
        ("Findings: Splenomegaly above the anastomosis.", "splenomegaly", ""),
        ("Findings: Tracheomalacia and exostoses.", "tracheomalacia, exostosis", ""),
        ("MRI shows a Chiari malformation.", "chiari malformation", ""),
        ("Radiograph shows a nephrostomy tube.", "nephrostomy tube", ""),
        ("CT shows hepatic metastases and renal calculi.", "liver, metastasis, kidney stone", ""),
        ("CT in lung window shows the head of the pancreas.", "pancreas", ""),
    ],
)
def test_findings_denials_and_hedges(caption, present, absent):
    assert (said(caption), said(caption, "absence")) == (present, absent)


@pytest.mark.parametrize(
    ("caption", "sides"),
    [
        ("Small left pleural effusion.", "left pleural effusion"),
        ("Opacities in both lungs.", "bilateral opacity, bilateral lung"),
        ("Nodule in the left apex and right effusion.", "left nodule, right pleural effusion"),
        ("RLL consolidation on a radiograph.", "right lung, right consolidation"),
        ("CT shows a mass in the left lobe of the liver.", ""),
        ("CT shows a mass to the left of the aorta.", ""),
        ("CT shows a mass on the left side of the image.", ""),
        ("CT shows that both lesions are calcified.", ""),
        ("Left greater than right effusions.", ""),
    ],
)
def test_a_side_is_the_patients_and_never_a_position(caption, sides):
    assert (said(caption, "attribute"), said(caption, "position")) == (sides, "")


@pytest.mark.parametrize(
    ("caption", "concepts"),
    [
        ("The patient was admitted with fever and treated for pneumonia.", ""),
        ("CT of a patient with a history of lymphoma shows ascites.", "CT scan, ascites"),
        ("Known sarcoidosis, chest X-ray shows a nodule.", "X-ray, nodule"),
        ("Axial CT shows a cyst, smaller than on the prior MRI.", "axial plane, CT scan"),
        ("Axial CT shows a cyst. MRI (not shown) shows a mass.", "axial plane, CT scan, cyst"),
        ("CT shows a cyst. Other slices show a mass.", "CT scan, cyst"),
        ("Radiograph shows a nodule. CT shows a mass.", "X-ray, nodule"),
        ("The radiograph was normal. CT shows a mass.", "CT scan, mass"),
        ("FINDINGS: Cardiomegaly. CT is recommended.", "cardiomegaly"),
        ("FINDINGS: Cardiomegaly. A chest CT revealed a mass.", "cardiomegaly"),
        ("EXAM: CT chest. HISTORY: Pneumonia. FINDINGS: Nodule.", "CT scan, chest, nodule"),
    ],
)
def test_history_and_other_studies_give_no_claim(caption, concepts):
    parsed = parse_caption(caption)
    assert parsed.style == "report"
    assert ", ".join(claim.concept for claim in parsed.claims) == concepts


def test_only_the_findings_are_shown_to_a_detector():
    caption = (
        "HISTORY: Pneumonia last year. COMPARISON: None. FINDINGS: Small left pleural effusion. "
        "The edema has improved since the prior study. IMPRESSION: 1. No pneumothorax."
    )
    sentences = [caption[start:end] for start, end in parse_caption(caption).sentences]
    assert sentences == ["Small left pleural effusion.", "No pneumothorax."]


def test_an_ignored_finding_takes_its_side_with_it():
    assert not parse_caption("Left pneumothorax.", frozenset({"pneumothorax"})).claims


def test_rivals_questions_and_patterns_read_well():
    claims = {c.concept: c for c in parse_caption("Axial MRI of the left knee").claims}

    def rivals(concept):
        return {one.concept for one in kind_of(claims[concept].kind).rivals(claims[concept])}

    assert rivals("axial plane") == {"coronal plane", "sagittal plane"}
    assert rivals("left knee") == {"right knee"}
    assert {"CT scan", "X-ray"} < rivals("MRI scan") and "MRI scan" not in rivals("MRI scan")
    assert kind_of("setting").question("MRI scan") == "Is the image an MRI scan?"
    assert kind_of("attribute").error("left knee") == "wrongly put the knee on the patient's left"


@pytest.mark.parametrize(
    "caption", ["Sarcoidosis", "MR image", "Axial FLAIR", "Chest X-ray", "CT", "Carotid stenosis"]
)
def test_a_title_is_a_report(caption):
    assert parse_caption(caption).style == "report"


@pytest.mark.parametrize(
    "caption",
    [
        "A photo of an MRI machine",
        "An MRI scanner",
        "A CT scanner in a hospital",
        "A patient lies in an MRI machine.",
        "A doctor points at a chest X-ray.",
        "An X-ray of a suitcase",
        "A street in the heart of Hartford, CT",
        "A woman with arthritis opens a jar.",
        "A Toyota Tacoma in Oklahoma",
        "Mr Smith plates a stir fry with flair.",
        "Chicken liver, heart and kidney",
        "1girl, breasts, neck, knees, thighs, high contrast",
        "A lateral view of a horse",
        "A frontal view of a face, enhanced image",
        "An axial fan",
        "A knee brace for arthritis pain",
        "Das CT zeigt eine Pankreatitis und eine Appendizitis ohne Pneumothorax",
        "A pet scans the room.",
    ],
)
def test_an_everyday_caption_is_not(caption):
    assert parse_caption(caption).style != "report"


@pytest.mark.parametrize(
    ("caption", "false", "repaired"),
    [
        ("An axial CT shows a cyst.", "axial plane", "A CT shows a cyst."),
        ("CT shows a cyst in the left kidney.", "left kidney", "CT shows a cyst in the kidney."),
        (
            "Left pleural effusion. No edema.",
            "left pleural effusion",
            "Pleural effusion. No edema.",
        ),
        ("A sagittal MRI shows a cyst.", "sagittal plane", None),
        ("Axial MR T2 image of the liver", "MRI scan", None),
        ("CT shows opacities in both lungs.", "bilateral opacity", None),
        ("No pneumothorax or edema. The lungs are clear.", "pneumothorax", "The lungs are clear."),
        ("CT: Hepatic cyst. The spleen is normal.", "CT scan", "The spleen is normal."),
        ("CT shows a cyst. It abuts the aorta. No free air.", "cyst", "No free air."),
        ("Hilar opacity. Findings suggest pneumonia. No free air.", "opacity", "No free air."),
        ("Effusion. No free air. The effusion is stable.", "pleural effusion", "No free air."),
        (
            "HISTORY: Cough.\nFINDINGS: Cardiomegaly.\nThe lungs are clear.",
            "cardiomegaly",
            "HISTORY: Cough.\nFINDINGS: The lungs are clear.",
        ),
        (
            "FINDINGS: The lungs are clear. IMPRESSION: 1. Cardiomegaly.",
            "cardiomegaly",
            "FINDINGS: The lungs are clear.",
        ),
    ],
)
def test_repair_cuts_a_qualifier_or_whole_sentences(caption, false, repaired):
    parsed = parse_caption(caption)
    mentions = [
        Mention(c.start, c.end, c.kind, c.concept, c.concept == false) for c in parsed.claims
    ]
    assert parsed.style == "report" and any(mention.false for mention in mentions)
    result = repair(caption, parsed.style, mentions)
    assert (result and result.caption) == repaired


def test_no_caption_of_a_real_photo_is_a_report(shared):
    human = json.loads((shared / "coco/captions.json").read_text())["annotations"]
    files = (shared / "coco/generated").glob("*.jsonl")
    machine = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert not [row["caption"] for row in human + machine if is_report(row["caption"])]


WORDS = "CT axial T2 MRI CECT RLL left both no not or of in the may mass disease liver this prior"
MARKS = "shows pain ; : , . ? ( / İ \n"
PIECES = st.sampled_from(f"{WORDS} {MARKS}".split(" "))


@given(st.lists(st.lists(PIECES, max_size=14), min_size=10, max_size=10))
def test_spans_hold_on_jumbled_reports(captions):
    for caption in ("Findings: Effusion " + " ".join(pieces) for pieces in captions):
        parsed = parse_caption(caption)
        for claim in parsed.claims:
            assert claim.text and claim.text == caption[claim.start : claim.end]
            assert any(a <= claim.start and claim.end <= b for a, b in parsed.sentences)
