"""The kinds of attention, and how many weights a layer of each has."""

from dataclasses import dataclass

from .fields import Fields


@dataclass(frozen=True)
class Latent:
    """Multi-head latent attention."""

    kv_rank: int
    query_rank: int
    plain_dim: int
    rope_dim: int
    value_dim: int


@dataclass(frozen=True)
class Compressed:
    """Attention over a short window, and over one entry for every `ratio` tokens before it. A ratio of 1 has none."""

    ratio: int
    query_rank: int
    rope_dim: int
    output_rank: int
    output_groups: int

    @property
    def overlap(self) -> int:
        """At a ratio of 4 an entry also sums up the tokens of the entry before."""
        return 2 if self.ratio == 4 else 1


@dataclass(frozen=True)
class Indexer:
    """Picks the tokens that sparse attention reads, by keys in a cache of its own.

    A layer whose indexer `is_borrowed` reuses an earlier layer's picks. One key stands for a `pool` of tokens.
    """

    dim: int
    heads: int
    is_borrowed: bool = False
    pool: int = 1


@dataclass(frozen=True)
class Attention:
    """A `window` of 0 is the whole request. `source_length` is that of an encoder's output, which is attended too."""

    heads: int
    kv_heads: int
    head_dim: int
    value_dim: int
    window: int = 0
    is_gated: bool = False
    borrows_kv: bool = False
    source_length: int = 0
    latent: Latent | None = None
    compressed: Compressed | None = None
    indexer: Indexer | None = None


@dataclass(frozen=True)
class WeightCounts:
    """Under tensor parallelism `whole` is on every GPU, `split` is divided, and `kv` is divided by KV head.

    `plain` is on every GPU too, and is never quantised. `output` is divided too, and is often quantised otherwise.
    """

    whole: int = 0
    split: int = 0
    kv: int = 0
    plain: int = 0
    output: int = 0


def read_latent(fields: Fields) -> Latent | None:
    if not fields.number("kv_lora_rank", 0):
        return None
    return Latent(
        kv_rank=fields.number("kv_lora_rank"),
        query_rank=fields.number("q_lora_rank", 0),
        plain_dim=fields.number("qk_nope_head_dim"),
        rope_dim=fields.number("qk_rope_head_dim", 0),
        value_dim=fields.number("v_head_dim", fields.number("qk_nope_head_dim")),
    )


def read_compressed(fields: Fields, ratio: int) -> Compressed:
    return Compressed(
        ratio=ratio,
        query_rank=fields.number("q_lora_rank"),
        rope_dim=fields.number("qk_rope_head_dim", 64),
        output_rank=fields.number("o_lora_rank"),
        output_groups=fields.number("o_groups"),
    )


def read_indexers(fields: Fields, count: int) -> list[Indexer | None]:
    """One for each layer."""
    sparse = Fields(fields.get("sparse_attention_config"))
    if flags := sparse.by_layer("sparse_attention_freq", count):
        indexer = Indexer(sparse.number("sparse_index_dim"), sparse.number("sparse_num_index_heads"))
        return [indexer if flag else None for flag in flags]
    dim, heads = fields.number("index_head_dim", 0), fields.number("index_n_heads", 0)
    if not dim:
        return [None] * count
    if named := fields.by_layer("indexer_types", count) or fields.by_layer("index_topk_pattern", count):
        borrows = [name in ("shared", "S") for name in named]
    else:
        period, offset = fields.number("index_topk_freq", 1), fields.number("index_skip_topk_offset", 2)
        borrows = [max(number + 1 - offset, 0) % period != 0 for number in range(count)]
    return [Indexer(dim, heads, is_borrowed, fields.number("index_kpool", 1)) for is_borrowed in borrows]


def weight_counts(attention: Attention, hidden: int) -> WeightCounts:
    if attention.compressed:
        return _compressed_counts(attention, attention.compressed, hidden)
    if attention.latent:
        return _latent_counts(attention, attention.latent, hidden)
    # A decoder that attends to an encoder has a second block of the same size for that.
    blocks = 2 if attention.source_length else 1
    output = hidden * attention.heads * attention.value_dim
    query = hidden * attention.heads * attention.head_dim + (output if attention.is_gated else 0)
    kv = 0 if attention.borrows_kv else hidden * attention.kv_heads * (attention.head_dim + attention.value_dim)
    index = hidden * attention.indexer.dim * (attention.indexer.heads + 1) if attention.indexer else 0
    return WeightCounts(whole=index, split=blocks * query, kv=blocks * kv, output=blocks * output)


def _latent_counts(attention: Attention, latent: Latent, hidden: int) -> WeightCounts:
    down, indexer = hidden * (latent.query_rank + latent.kv_rank + latent.rope_dim), attention.indexer
    if indexer and not indexer.is_borrowed:
        down += indexer.dim * (latent.query_rank * indexer.heads + hidden)
    query = (latent.query_rank or hidden) * (latent.plain_dim + latent.rope_dim)
    up = latent.kv_rank * (latent.plain_dim + latent.value_dim)
    output = attention.heads * latent.value_dim * hidden
    gate = output if attention.is_gated else 0
    return WeightCounts(whole=down, split=attention.heads * (query + up) + gate, output=output)


def _compressed_counts(attention: Attention, compressed: Compressed, hidden: int) -> WeightCounts:
    indexer, all_heads = attention.indexer or Indexer(0, 0), attention.heads * attention.head_dim
    down = hidden * (compressed.query_rank + attention.head_dim)
    output = compressed.output_rank * (all_heads + compressed.output_groups * hidden)
    compressors = 2 * compressed.overlap * hidden * (attention.head_dim + indexer.dim) if compressed.ratio > 1 else 0
    return WeightCounts(
        whole=down + compressed.query_rank * indexer.dim * indexer.heads,
        split=compressed.query_rank * all_heads,
        output=output,
        plain=compressors,
    )
