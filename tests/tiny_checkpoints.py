"""Small CTC checkpoints with random weights, in Hugging Face's layout."""

import json
import string

LETTERS = [*string.ascii_lowercase, "'"]


def tiny_parakeet(folder, **changes):
    import tokenizers
    import torch
    import transformers

    pieces = ["<unk>", "▁", "▁a", *LETTERS, "<pad>"]
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: i for i, piece in enumerate(pieces)}, [("▁", "a")], unk_token="<unk>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2}
    encoder = sizes | {"subsampling_conv_channels": 8} | changes
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(pieces), pad_token_id=len(pieces) - 1, encoder_config=encoder
    )
    torch.manual_seed(0)
    network = transformers.ParakeetForCTC(config)
    for tensor in network.state_dict().values():  # biases and statistics start as zeros and ones, which hide faults
        if tensor.ndim == 1:
            tensor += 0.1 * torch.randn_like(tensor)
        elif tensor.ndim:  # large enough for the input to reach the output
            tensor.normal_(std=tensor[0].numel() ** -0.5)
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
