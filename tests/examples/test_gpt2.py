"""examples/gpt2 agrees with NumPy on a small random model, and names what is wrong with a file."""

from __future__ import annotations

import json
import os
import resource
import subprocess
from typing import Any

import numpy as np

import gpt2_model
from harness import BUILD, Case, main

GPT2 = BUILD / "examples/gpt2"
PROMPT = "the theme's  é 12\n"
MERGES = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("m", "e"), ("'", "s"), ("Ã", "©"), ("e", "'")]
# The last merge would cross the edge of a word, and so is not made.
PIECES = ["the", "Ġthe", "me", "'s", "Ġ", "Ġ", "Ã©", "Ġ", "1", "2", "Ċ"]

PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
BYTES = {chr(b): b for b in PRINTABLE} | {chr(256 + i): b for i, b in enumerate(OTHERS)}
SPELLINGS = [*BYTES, *("".join(pair) for pair in MERGES), "<|endoftext|>"]
VOCABULARY = {spelling: i for i, spelling in enumerate(SPELLINGS)}


class Example(Case):
    def setUp(self) -> None:
        if not GPT2.exists():
            self.skipTest("the example is not built: it needs Jansson and PCRE2")
        super().setUp()
        self.config = gpt2_model.configure(len(SPELLINGS), context=16, width=128, heads=2, depth=2)
        self.weights = gpt2_model.random_weights(self.config)
        gpt2_model.save(self.folder, self.config, self.weights)
        self.write("vocab.json", json.dumps(VOCABULARY))
        self.write("merges.txt", "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in MERGES))

    def generate(self, *options: str, prompt: str = PROMPT) -> bytes:
        command = [str(GPT2), "--logits", "logits", *options, ".", prompt]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def expect_numpys_result(self, count: int = 4) -> None:
        printed = self.generate("--tokens", str(count))
        found = np.fromfile(self.folder / "logits", "f4").reshape(-1, len(SPELLINGS))
        tokens = [VOCABULARY[piece] for piece in PIECES] + list(found.argmax(-1))
        self.assertEqual(len(tokens), min(len(PIECES) + count, 17))
        expected = gpt2_model.logits(self.config, self.weights, tokens[:-1])
        np.testing.assert_allclose(found, expected[len(PIECES) - 1 :], atol=2e-5)
        text = bytes(BYTES[letter] for token in tokens for letter in SPELLINGS[token])
        self.assertEqual(printed, text + b"\n")

    def expect_error(self, message: str, *words: str) -> None:
        done = self.call(GPT2, *(words or (".", PROMPT)), status=1)
        self.assert_mentions(done.stderr, message)

    def test_it_continues_a_prompt_until_the_context_is_full(self) -> None:
        self.expect_numpys_result(100)

    def test_the_data_may_begin_at_any_byte(self) -> None:
        gpt2_model.save(self.folder, self.config, self.weights, misalignment=3)
        self.expect_numpys_result()

    def test_it_reads_a_model_as_the_transformers_package_saves_it(self) -> None:
        self.weights = {name: array.astype("f2") for name, array in self.weights.items()}
        renamed = {f"transformer.{name}": array for name, array in self.weights.items()}
        renamed["lm_head.weight"] = self.weights["lm_head.weight"] = -self.weights["wte.weight"]
        gpt2_model.save(self.folder, self.config, renamed)
        (self.folder / "vocab.json").unlink()
        self.write("tokenizer.json", json.dumps({"model": {"vocab": VOCABULARY, "merges": MERGES}}))
        self.expect_numpys_result()

    def test_text_files_may_come_from_windows(self) -> None:
        for name in ("config.json", "vocab.json", "merges.txt"):
            text = (self.folder / name).read_bytes()
            self.write(name, b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n"))
        self.expect_numpys_result()

    def test_it_stops_at_the_end_of_a_text(self) -> None:
        tokens = [VOCABULARY[piece] for piece in PIECES]
        first = gpt2_model.logits(self.config, self.weights, tokens)[-1].argmax()
        self.write("config.json", json.dumps({**self.config, "eos_token_id": int(first)}))
        self.assertEqual(self.generate(), PROMPT.encode() + b"\n")

    def test_a_seed_decides_what_is_sampled(self) -> None:
        texts = [self.generate("--temperature", "2", "--seed", seed) for seed in "112"]
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])

    def test_a_damaged_or_foreign_file_is_named(self) -> None:
        good = (self.folder / "model.safetensors").read_bytes()
        header = json.loads(good[8 : 8 + int.from_bytes(good[:8], "little")])
        offsets = {name: str(entry["data_offsets"]).encode() for name, entry in header.items()}
        files = {
            b"": "is empty",
            b"PK\x03\x04" + good[4:8] + b"archive": "is not a safetensors file",
            b"version https://git-lfs.github.com/spec/v1\n": "Git LFS",
            good[:100]: "cut short, within its header",
            good[:-1]: "cut short, within 'h.1.ln_2.bias'",
            good.replace(b'"shape"', b"'shape'", 1): "no valid JSON",
            good.replace(b'"shape"', b'"shope"', 1): "entry for 'wte.weight' is damaged",
            good.replace(b'"F32"', b'"I32"', 1): "holds I32",
            good.replace(b'"F32"', b'"F16"', 1): "offsets of 'wte.weight'",
            (17 << 20).to_bytes(8, "little") + good[8:]: "passes the limit of 16 MiB",
            good.replace(b"wpe.weight", b"pos.weight"): "no tensor 'wpe.weight'",
            good[:-4] + b"\xff" * 4: "not finite",
            good + bytes(4): "do not cover its data",
            good.replace(offsets["ln_f.bias"], offsets["ln_f.weight"]): "do not cover its data",
            good[: len(good) // 2].ljust(len(good), b"\0"): "all equal",
        }
        for content, message in files.items():
            self.write("model.safetensors", content)
            self.expect_error(message)

    def test_a_configuration_that_does_not_fit_is_named(self) -> None:
        changes: list[tuple[dict[str, Any], str]] = [
            ({"model_type": "llama"}, "model_type"),
            ({"activation_function": "relu"}, "activation_function"),
            ({"n_head": 3}, "n_head must divide"),
            ({"n_embd": -1}, "needs 'n_embd'"),
            ({"n_embd": 64}, "'wte.weight' does not have the shape"),
            ({"tie_word_embeddings": False}, "no tensor 'lm_head.weight'"),
            ({"eos_token_id": [1, 2]}, "eos_token_id"),
            ({"n_layer": 1}, "more layers"),
            ({"n_layer": 3}, "no tensor 'h.2."),
        ]
        for change, message in changes:
            self.write("config.json", json.dumps({**self.config, **change}))
            self.expect_error(message)

    def test_bad_arguments_are_named(self) -> None:
        self.expect_error("cannot open nowhere/config.json", "nowhere", PROMPT)
        self.expect_error("the prompt has 17 tokens, but the model takes 16", ".", "x" * 17)
        self.expect_error("the prompt must have", ".", "")
        self.expect_error("not UTF-8", ".", "\udcff")
        self.expect_error("--tokens takes", "--tokens", "many", ".", PROMPT)

    def test_a_damaged_tokenizer_is_named(self) -> None:
        def without(token: str) -> dict[str, int]:
            return {spelling: i for spelling, i in VOCABULARY.items() if spelling != token}

        vocabularies = [
            ({"t": 9999}, "no id below"),
            ({**VOCABULARY, "x": 0}, "another token's id"),
            (without("the"), "the merge 'th e' makes no token"),
            (without("1"), "lacks '1'"),
        ]
        for vocabulary, message in vocabularies:
            self.write("vocab.json", json.dumps(vocabulary))
            self.expect_error(message)
        self.write("vocab.json", json.dumps(VOCABULARY))
        merges = {"t h\n": "no merge makes the token 'the'", "Not Found": "makes no token"}
        merges |= {" th": "is not two tokens", "t " + "h" * 1023: "passes the limit of 1024 bytes"}
        for text, message in merges.items():
            self.write("merges.txt", text)
            self.expect_error(message)
        model = {"vocab": VOCABULARY, "merges": MERGES}
        spaced = {"model": model, "pre_tokenizer": {"add_prefix_space": True}}
        self.write("tokenizer.json", json.dumps(spaced))
        self.expect_error("add_prefix_space")

    def test_a_text_file_that_is_in_utf_16_or_too_large_is_named(self) -> None:
        for name in ("merges.txt", "vocab.json", "config.json"):
            path = self.write(name, (self.folder / name).read_text("utf-8").encode("utf-16"))
            self.expect_error(f"{name} is in UTF-16")
            os.truncate(path, (16 << 20) + 1)
            self.expect_error(f"{name} passes the limit of 16 MiB")

    def test_a_merge_that_is_listed_twice_has_its_later_rank(self) -> None:
        merges = [("h", "e"), ("h", "e"), ("t", "h"), ("th", "e")]
        spellings = [*BYTES, "he", "th", "the"]
        self.write("vocab.json", json.dumps({name: i for i, name in enumerate(spellings)}))
        self.write("merges.txt", "".join(f"{a} {b}\n" for a, b in merges))
        self.expect_error("the prompt has 40 tokens", ".", "the" * 20)  # as t and he

    def test_one_long_word_costs_little_more_than_short_ones(self) -> None:
        def seconds(prompt: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            self.expect_error(f"the prompt has {prompt.count('the')} tokens", ".", prompt)
            return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

        self.assertLess(seconds("the" * 10_900), 3 * seconds(" the" * 8_000) + 0.2)

    def test_a_prompt_may_hold_the_end_of_a_text(self) -> None:
        self.generate("--tokens", "1", prompt="the.<|endoftext|>me")
        tokens = [VOCABULARY[piece] for piece in ("the", ".", "<|endoftext|>", "me")]
        expected = gpt2_model.logits(self.config, self.weights, tokens)[-1]
        np.testing.assert_allclose(np.fromfile(self.folder / "logits", "f4"), expected, atol=2e-5)

    def test_nothing_is_printed_from_logits_that_are_not_finite(self) -> None:
        self.weights["wpe.weight"][len(PIECES)] = np.nan
        gpt2_model.save(self.folder, self.config, self.weights)
        done = subprocess.run([GPT2, self.folder, PROMPT], capture_output=True, check=False)
        self.assertIn(b"not finite", done.stderr)
        self.assertNotIn(b"!", done.stdout)


if __name__ == "__main__":
    main()
