"""Runs model-written code in the sandbox: functions, figures and visual programs."""
