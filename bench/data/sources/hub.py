"""Data sets on the Hugging Face Hub, as ordinary folders."""

import glob
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import yaml
from huggingface_hub import cached_assets_path, hf_hub_download, list_repo_files, snapshot_download

from bench.console import say
from bench.data.sources.layout import is_copy
from bench.data.sources.readers.parquet import config_of
from bench.errors import UserError, listing, suggestion
from bench.models.hub_client import limit_hub_wait
from bench.seeds import derive_seed

PREFIX = "hf://datasets/"
_ADDRESS = re.compile(r"([^/@]+(?:/[^/@]+)?)(?:(?:@|/tree/)(refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(.+))?")


def local_folder(source: str | Path) -> Path:
    """Return the folder that holds `source`, which may be `hf://datasets/OWNER/NAME[@REVISION][/CONFIG]`."""
    address = re.sub(r"^hf:/+datasets/|^https:/+huggingface.co/datasets/", PREFIX, str(source))
    return (
        _download(address.removeprefix(PREFIX).strip("/")) if address.startswith(PREFIX) else Path(source).expanduser()
    )


def _download(address: str) -> Path:
    """Download a data set, or one config of it. A finished download is used again without asking the Hub."""
    done = cached_assets_path("leafbench", "downloads") / f"{derive_seed(address):x}"
    if done.exists() and (folder := Path(done.read_text(encoding="utf-8"))).exists():
        return folder
    if not (parts := _ADDRESS.fullmatch(unquote(address))):
        raise UserError(f"{PREFIX}{address} is not of the form {PREFIX}OWNER/NAME[@REVISION][/CONFIG].")
    repo, revision, config = parts.groups()
    limit_hub_wait()
    try:
        files = list_repo_files(repo, repo_type="dataset", revision=revision)
        configs = _listed_configs(repo, revision) if "README.md" in files else {}
        patterns = _patterns(address, files, configs or _implied_configs(files), config)
        say(f"Downloading {PREFIX}{address}")
        own = done.with_suffix(".files") if config else None  # configs would meet in the Hub's own cache
        folder = Path(
            snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=patterns, local_dir=own)
        )
    except UserError:
        raise
    except Exception as error:  # the client's HTTP library, and so its errors, change between its releases
        raise UserError(f"Cannot download {PREFIX}{address}: {str(error).strip()}") from error
    folder = folder / config if config and (folder / config).is_dir() else folder
    done.write_text(str(folder), encoding="utf-8")
    return folder


def _patterns(address: str, files: list[str], configs: dict[str, list[str]], config: str | None) -> list[str] | None:
    """Choose the files to download: those of the config or folder that the user named, and no copies of Parquet."""
    if config in configs:
        return configs[config]
    if config and not any(file.startswith(f"{config}/") for file in files):
        raise UserError(f"{PREFIX}{address} does not exist. {suggestion(config, list(configs)) * bool(configs)}")
    if not config and len(configs) > 1:
        heading = f"{PREFIX}{address} has several configs, which are never pooled. Name one:"
        raise UserError(listing(heading, [f"{PREFIX}{address}/{name}" for name in configs]))
    start = f"{config}/" if config else ""
    shards = [file for file in files if file.startswith(start) and _is_shard(file)]
    return [glob.escape(start) + ("*.parquet" if shards else "*")]


def _is_shard(file: str) -> bool:
    return file.endswith(".parquet") and Path(file).name != "metadata.parquet"


def _listed_configs(repo: str, revision: str | None) -> dict[str, list[str]]:
    """Read each config's file patterns from the header of the data set's card."""
    card = Path(hf_hub_download(repo, "README.md", repo_type="dataset", revision=revision))
    configs = {}
    with suppress(yaml.YAMLError, LookupError, TypeError, AttributeError):
        for config in yaml.safe_load(card.read_bytes().split(b"---")[1])["configs"]:
            files = _as_list(config.get("data_files") or "*")
            paths = [path for x in files for path in _as_list(x["path"] if isinstance(x, dict) else x)]
            configs[str(config["config_name"])] = [Path(config.get("data_dir", ""), x).as_posix() for x in paths]
    return configs


def _as_list(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _implied_configs(files: list[str]) -> dict[str, list[str]]:
    """Find configs by the files' paths: folders of Parquet files, or `augmented/` beside `raw/`."""
    configs = defaultdict(list)
    for file in filter(_is_shard, files):
        configs[config_of(file) or "default"].append(glob.escape(file))
    tops = sorted({file.partition("/")[0] for file in files if "/" in file})
    if not configs and any(is_copy(top, tops) and "aug" in top.lower() for top in tops):
        return {top: [f"{glob.escape(top)}/*"] for top in tops}
    return configs
