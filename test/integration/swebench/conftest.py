import os

# The grader's package imports the Hub's client, which has nothing to fetch here.
os.environ["HF_HUB_OFFLINE"] = "1"
