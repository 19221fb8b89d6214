"""The workbench: data sets, systems, scoring, statistics, tuning and reports."""
