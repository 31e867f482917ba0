"""The parts of each caption that nothing checked."""

import polars as pl

_START, _END = pl.col("start"), pl.col("end")


def with_unchecked(samples: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    """Narrow `unchecked`, which so far has every sentence, once the claims have probabilities.

    What stays is each sentence or clause with no checked claim, each claim that has no
    probability, and what the extractor could not read.
    """
    spans = claims.select("start", "end", "p_false", id="sample_id")
    checked = spans.drop_nulls("p_false").select("id", low="start", high="end")
    parts = pl.concat([_spans(samples, "unchecked"), _spans(samples, "clauses")])
    touched = parts.join(checked, on="id").filter(pl.col("low") < _END, pl.col("high") > _START)
    left = pl.concat(
        [
            parts.join(touched, on=parts.columns, how="anti"),
            spans.filter(pl.col("p_false").is_null()).select(parts.columns),
            _spans(samples, "unread"),
        ]
    )
    joined = samples.drop("unchecked").join(
        _merged(left), on="id", how="left", maintain_order="left"
    )
    return joined.with_columns(pl.col("unchecked").fill_null([]))


def _spans(samples: pl.DataFrame, column: str) -> pl.DataFrame:
    rows = samples.select("id", column).filter(pl.col(column).list.len() > 0)
    return rows.explode(column).unnest(column)


def _merged(spans: pl.DataFrame) -> pl.DataFrame:
    """In order, with those that overlap as one."""
    is_new = (_END.cum_max().shift().over("id") <= _START).fill_null(True)
    return (
        spans.sort("id", "start", "end")
        .with_columns(run=is_new.cum_sum())
        .group_by("id", "run", maintain_order=True)
        .agg(_START.min(), _END.max())
        .group_by("id")
        .agg(unchecked=pl.struct("start", "end"))
    )
