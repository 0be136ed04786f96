"""`browser:ID`: BrowserGym's tasks in Chromium, with the accessibility tree as text."""
