"""The privacy gate: it runs beside a model, and lets out only Σ y·z, up to scale."""
