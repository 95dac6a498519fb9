"""Each documented environment variable is read, and keeps its default.

The names of Django settings are internal, so the test compares whole sets of loaded settings.
"""

import json
from pathlib import Path

VARIABLES = Path(__file__).parent / "snapshots" / "settings.json"
SASL_ENVIRONMENT = {
    "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
    "KAFKA_SASL_MECHANISM": "PLAIN",
    "KAFKA_SASL_USERNAME": "user",
    "KAFKA_SASL_PASSWORD": "password",
}

# Reads a list of environments from stdin, and prints the flattened settings for each.
LOAD_SETTINGS = """
import importlib, json, os, re, sys
import config.asgi  # DATABASE_POOL_SIZE applies only to the web process.

def flatten(path, value):
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from flatten(f"{path}.{key}", item)
    else:
        yield path, re.sub(r" at 0x\\w+", "", repr(value))

results, initial_environment = [], dict(os.environ)
for environment in json.load(sys.stdin):
    os.environ.clear()
    os.environ.update(initial_environment | environment)
    for name in [name for name in sys.modules if name.startswith("config.settings")]:
        del sys.modules[name]
    module = importlib.import_module("config.settings")
    results.append(dict(flatten("", {k: v for k, v in vars(module).items() if k.isupper()})))
print(json.dumps(results))
"""
EMPTY_VALUES = {"None", "''", "[]", "()", "{}"}


def test_settings(db, run_python, project_root):
    variables = json.loads(VARIABLES.read_text("utf-8").replace("$CWD", str(project_root)))
    environments = []
    for name, variable in variables.items():
        base = SASL_ENVIRONMENT if name.startswith("KAFKA_SASL_") else {}
        default = {name: variable["default"]} if variable.get("default") else {}
        environments += [base, base | default, base | {name: variable["sample"]}]
    results = iter(
        json.loads(run_python("-c", LOAD_SETTINGS, stdin=json.dumps(environments)).stdout)
    )

    failures = []
    for name, variable in variables.items():
        unset, with_default, with_sample = next(results), next(results), next(results)
        replaced_values = {value for key, value in unset.items() if with_sample.get(key) != value}
        if with_sample == unset:
            failures.append(f"{name} is not read")
        elif with_default != unset:
            failures.append(f"{name} does not default to {variable['default']}")
        elif variable.get("default") == "" and not replaced_values & EMPTY_VALUES:
            failures.append(f"{name} is not empty by default")
    assert failures == []
