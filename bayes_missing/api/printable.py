"""Give a result its printed forms. The presentation code loads only when one is asked for."""


class Printable:
    def __repr__(self) -> str:
        from bayes_missing.present.printing import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from bayes_missing.present.printing import as_html

        return as_html(self)
