"""Figures from Marino and Hain, "An Analysis of Automatic Speech Recognition with Multiple Microphones", and others'.

They describe AMI, and are shown beside nothing else. Rows run sit H-, sit H+, stand H-, stand H+, then the rest.
"""

TABLE_1 = (56.0, 13.7, 10.1, 3.6)
TABLE_2 = {  # hours; then speakers, meetings, segments
    "NE": (1.5, 1.5, 1.5, 1.5, 123, 105, 6333),
    "OE": (1.5, 1.5, 1.5, 1.5, 103, 90, 6017),
    "NR": (3.6, 1.0, 1.0, 0.4, 97, 74, 6923),
    "OR": (4.5, 0.9, 0.5, 0.1, 37, 25, 5963),
}
TABLE_3 = {
    "NE": (25.4, 26.1, 29.8, 25.9, 26.8),
    "OE": (33.9, 31.7, 32.4, 24.7, 30.9),
    "NR": (27.1, 26.6, 29.2, 26.2, 27.3),
    "OR": (32.6, 35.2, 33.0, 36.5, 33.1),
}
TABLE_4 = {  # headset, then 1, 2, 4 and 8 distant microphones
    "NE": (26.8, 60.2, 54.6, 52.5, 50.8),
    "OE": (33.0, 67.2, 62.8, 61.2, 59.4),
}
TABLE_5 = {
    "NE": (
        (43.5, 39.7, 66.5, 53.7, 50.8),
        (44.2, 39.6, 64.8, 53.3, 50.4),
        (39.2, 36.5, 57.1, 49.0, 45.4),
        (43.9, 38.8, 64.5, 53.3, 50.1),
        (43.4, 38.6, 64.6, 52.8, 49.8),
    ),
    "OE": (
        (55.3, 53.2, 71.2, 58.1, 59.4),
        (55.5, 52.4, 69.1, 56.1, 58.2),
        (51.3, 49.3, 63.0, 51.2, 53.7),
        (53.7, 51.4, 69.2, 56.1, 57.6),
        (54.9, 51.4, 68.8, 55.5, 57.6),
    ),
}
TABLE_6 = (
    (53.5, 48.1, 71.6, 60.9, 58.5),
    (50.0, 42.6, 67.5, 56.0, 54.0),
    (47.6, 43.8, 67.5, 57.3, 54.0),
    (47.3, 43.0, 67.5, 56.6, 53.5),
    (47.0, 41.3, 65.5, 53.9, 51.9),
    (47.0, 43.0, 65.4, 55.1, 52.6),
    (45.7, 43.1, 64.6, 54.8, 52.0),
)

# Whole meetings with estimated turns: the system, where the figure stands, the measure and its value.
WHOLE_MEETINGS = (
    ("Spectral clustering with overlap, GSS, a transducer", "desh2608/icefall, egs/ami/ASR_multi", "cpWER", "31.0"),
    (
        "SE-DiCoW on one distant microphone, with DiariZen's turns",
        "BUTSpeechFIT/TS-ASR-Whisper, export_sources/readmes/SE-DiCoW.md",
        "tcpWER",
        "18.5",
    ),
    ("DiariZen on all channels, with channel attention", "BUTSpeechFIT/DiariZen, recipes/diar_ssl_mc", "DER", "14.8"),
)
