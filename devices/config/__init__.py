"""The bench file: its sections (`sections`), the rules between them (`schema`), reading one
(`text`, `load`) and writing a first one (`template`).
"""
