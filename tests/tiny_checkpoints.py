"""Small checkpoints with random weights, in Hugging Face's layout."""

import json
import string

LETTERS = [*string.ascii_lowercase, "'"]


def tiny_parakeet(folder, head="CTC", blank_bias=0, **changes):
    """`head` is CTC, RNNT or TDT. A transducer gives more blanks with a larger `blank_bias`."""
    import tokenizers
    import torch
    import transformers

    pieces = ["<unk>", "▁", "▁a", *LETTERS, "<pad>"]
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: i for i, piece in enumerate(pieces)}, [("▁", "a")], unk_token="<unk>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2}
    encoder = sizes | {"subsampling_conv_channels": 16} | changes
    last = len(pieces) - 1
    own = {} if head == "CTC" else {"blank_token_id": last, "decoder_hidden_size": 32}
    config = getattr(transformers, f"Parakeet{head}Config")(
        vocab_size=len(pieces), pad_token_id=last, encoder_config=encoder, **own
    )
    torch.manual_seed(0)
    network = getattr(transformers, f"ParakeetFor{head}")(config)
    for tensor in network.state_dict().values():  # biases and statistics start as zeros and ones, which hide faults
        if tensor.ndim == 1:
            tensor += 0.1 * torch.randn_like(tensor)
        elif tensor.ndim:  # large enough for the input to reach the output
            tensor.normal_(std=tensor[0].numel() ** -0.5)
    if own:
        network.decoder.embedding.weight.data *= 30  # so that the last token decides the next
        network.decoder.decoder_projector.weight.data *= 40
        network.joint.head.weight.data -= network.joint.head.weight.data.mean(1, keepdim=True)
        network.joint.head.bias.data[last] += blank_bias
        durations = list(range(len(pieces), network.joint.head.out_features)) or None
        network.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=last, pad_token_id=last, suppress_tokens=durations
        )
    network.save_pretrained(folder)
    transformers.ParakeetTokenizer(tokenizer_object=backend, unk_token="<unk>", pad_token="<pad>").save_pretrained(
        folder
    )
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    return folder


def tiny_wav2vec2(folder, family="Wav2Vec2"):
    """`family` is any architecture that hears samples, by its name in transformers."""
    import torch
    import transformers

    pieces = ["<pad>", "<s>", "</s>", "<unk>", "|", *map(str.upper, LETTERS)]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
    torch.manual_seed(0)
    config_type = getattr(transformers, f"{family}Config")
    sizes |= {"conv_dim": [8] * len(config_type().conv_dim), "num_conv_pos_embeddings": 16}
    getattr(transformers, f"{family}ForCTC")(config_type(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({piece: i for i, piece in enumerate(pieces)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def tiny_whisper(folder):
    """An English-only one, whose words are letters."""
    import torch
    import transformers

    pieces = [*(f"Ġ{letter}" for letter in LETTERS), "<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>"]
    end, start, no_times = range(len(LETTERS), len(pieces))
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], end) | {"decoder_start_token_id": start}
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(0)
    config = transformers.WhisperConfig(vocab_size=len(pieces), d_model=32, init_std=0.3, **sizes, **tokens)
    network = transformers.WhisperForConditionalGeneration(config)
    network.generation_config = transformers.GenerationConfig(
        **tokens, no_timestamps_token_id=no_times, suppress_tokens=[end, start, no_times]
    )
    network.save_pretrained(folder)
    transformers.WhisperTokenizer({piece: i for i, piece in enumerate(pieces)}, []).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return folder
