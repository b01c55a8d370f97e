"""The tags that say how a version of two classes decides. Those of format 1 have none."""

POSITIVE_TAG = "sweep.positive"  # the class that is looked for, as the table spelt it
THRESHOLD_TAG = "sweep.threshold"  # the probability from which a row gets that class
CUT_TAG = "sweep.cut"  # the rule that it came from, as --threshold takes it, if it had one
