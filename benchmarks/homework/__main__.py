"""Score `scratchnet check` on the corpus, as it is and with meaningless names.

python -m benchmarks.homework
"""

from collections import Counter

from benchmarks.homework import PARTS, corpus, outcome, with_meaningless_names

for part in PARTS:
    for title, change in ("as written", lambda each: each), ("renamed", with_meaningless_names):
        outcomes = {each.name: outcome(change(each)) for each in corpus(part)}
        print(f"{part}, {title}: {dict(Counter(outcomes.values()))}", flush=True)
        for name, found in outcomes.items():
            if not found.startswith("right"):
                print(f"  {name}: {found}")
