"""Instruction selection by tree patterns."""
