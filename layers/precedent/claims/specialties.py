"""Everyday names for the commonest taxonomy codes, which an 837 gives in place of a specialty."""

# By whole code, or by the first four characters, which name the broad specialty.
_NAMES = {
    "101Y": "Counselor",
    "103T": "Psychologist",
    "1041": "Social worker",
    "111N": "Chiropractor",
    "152W": "Optometrist",
    "207K": "Allergy",
    "207L": "Anesthesiology",
    "207N": "Dermatology",
    "207P": "Emergency medicine",
    "207Q": "Family medicine",
    "207R": "Internal medicine",
    "207RC0000X": "Cardiology",
    "207RE0101X": "Endocrinology",
    "207RG0100X": "Gastroenterology",
    "207RH0003X": "Hematology and oncology",
    "207RN0300X": "Nephrology",
    "207RP1001X": "Pulmonology",
    "207RR0500X": "Rheumatology",
    "207T": "Neurosurgery",
    "207V": "Obstetrics and gynecology",
    "207W": "Ophthalmology",
    "207X": "Orthopedics",
    "207Y": "Ear, nose and throat",
    "2080": "Pediatrics",
    "2081": "Physical medicine",
    "2084N0400X": "Neurology",
    "2084P0800X": "Psychiatry",
    "2085": "Radiology",
    "2086": "Surgery",
    "2088": "Urology",
    "208D": "General practice",
    "208M": "Hospitalist",
    "213E": "Podiatrist",
    "2251": "Physical therapist",
    "225X": "Occupational therapist",
    "282N": "Hospital",
    "291U": "Laboratory",
    "363A": "Physician assistant",
    "363L": "Nurse practitioner",
    "3675": "Nurse anesthetist",
}


def in_words(label: str) -> str:
    return specialty_name(label) or label


def specialty_name(label: str) -> str:
    """Empty for anything but a taxonomy code that we can name."""
    is_code = len(label) == 10 and label.endswith("X")
    return _NAMES.get(label) or _NAMES.get(label[:4], "") if is_code else ""
