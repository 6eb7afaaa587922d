"""Naming the line at which a backward pass goes wrong. This happens beside the student's code.

departure   find the lines that are right, and those that are suspect
edits       guess at small edits of a suspect line
search      try those edits
pairs       do all this for a forward and backward pair; `steps.lines` does it for a training step
"""
