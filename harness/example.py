"""Compiles and runs one of the programs under examples/."""

import argparse
import os
import sys

from harness.clients import EXAMPLES, client_command, example_libraries
from harness.paths import TARGET
from harness.process import HarnessError


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/example", description=__doc__)
    parser.add_argument("--library", help="the client library; see examples/README.md")
    parser.add_argument("name", choices=EXAMPLES)
    parser.add_argument("address", help="the broker's HOST:PORT")
    parser.add_argument("arguments", nargs="*", help="see examples/README.md")
    options = parser.parse_args()

    source = EXAMPLES[options.name]
    libraries = example_libraries(options.name)
    library = options.library or libraries[0]
    if library not in libraries:
        parser.error(f"{options.name} runs on {', '.join(libraries)}")
    arguments = [options.name, options.address, *options.arguments]
    try:
        command = client_command(library, [source], TARGET / "examples-home", *arguments)
    except HarnessError as error:
        sys.exit(str(error))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
