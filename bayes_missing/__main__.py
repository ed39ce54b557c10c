"""`python -m bayes_missing`."""

from bayes_missing.cli import main

raise SystemExit(main())
