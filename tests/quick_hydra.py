"""Hydra takes longer to compose a command's settings than a short run takes to train.

The suite composes hundreds of times, so it spares Hydra what it would only repeat. Commands that
start in a new interpreter, such as the wheel's, go without any of this.
"""

import pickle

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.hydra import Hydra

from nonholo.settings import CONFIG_DIR

LOAD = ConfigRepository.load_config
MERGE = ConfigLoaderImpl._compose_config_from_defaults_list
GET_MODE = Hydra.get_mode
_results = {}


def _remembered(repository, key, make):
    """Each caller gets a copy of its own. Nothing is kept where a test's own folder has a say."""
    sources = repository.get_sources()
    if any(x.scheme() == "file" and x.path != str(CONFIG_DIR) for x in sources):
        return make()
    key = key, *(x.full_path() for x in sources)
    if key not in _results:
        _results[key] = pickle.dumps(make())
    return pickle.loads(_results[key])


def _load(repository, config_path):
    return _remembered(repository, config_path, lambda: LOAD(repository, config_path))


def _merge(loader, defaults, repo):
    key = tuple((x.config_path, x.package) for x in defaults)
    return _remembered(repo, key, lambda: MERGE(loader, defaults, repo))


def _get_mode(hydra, config_name, overrides):
    """It composes everything a first time only to read hydra.mode, which few commands set."""
    may_be_set = any(x.lstrip("+").startswith(("experiment=", "hydra.mode=")) for x in overrides)
    return GET_MODE(hydra, config_name, overrides) if may_be_set else None


def install():
    ConfigRepository.load_config = _load
    ConfigLoaderImpl._compose_config_from_defaults_list = _merge
    Hydra.get_mode = _get_mode
