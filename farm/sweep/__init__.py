"""From a sweep file to jobs: declarations, expressions and spaces."""
