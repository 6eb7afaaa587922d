"""Naming the line at which a pass goes wrong. This happens beside the student's code.

departure   find the lines that are right, and those that are suspect
forward     name the line of a forward pass, where there is a reference
reference   record the values of that reference
edits       guess at small edits of a suspect line; `forward_edits` has more for a forward pass
search      try those edits, once `screening` has dropped the hopeless ones
callers     find the calls behind a line that is right at another time
blame       settle on the lines to name
marking     mark each line as right, wrong, or wrong because of that
pairs       do all this for a forward and backward pair; `steps.lines` does it for a training step
"""
