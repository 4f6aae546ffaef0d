"""Resolves the class paths of classpaths.toml and compiles programs against them."""

import hashlib
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.paths import TARGET, cached
from harness.process import require, run

_COORDINATES: dict[str, list[str]] = tomllib.loads(
    Path(__file__).with_name("classpaths.toml").read_text()
)
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
_ADVICE = "install JDK 17 or later and Maven, or run scripts/setup"


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def _pom(coordinates: list[str]) -> str:
    artifact = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    dependencies = "".join(
        f"<dependency>{artifact.format(*each.split(':'))}</dependency>" for each in coordinates
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{artifact.format('plaitmq', 'jars', 0)}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )


def jars(name: str) -> str:
    """The class path called `name`, fetched on first use."""
    coordinates = _COORDINATES[name]

    def fetch(directory: Path) -> None:
        directory.mkdir()
        pom = directory / "pom.xml"
        pom.write_text(_pom(coordinates))
        options = [f"-Dmaven.repo.local={TARGET / 'maven'}", f"-DoutputDirectory={directory}"]
        run([require("mvn", _ADVICE), "-B", "-q", "-f", pom, *options, _COPY_DEPENDENCIES])

    return f"{cached(f'jars/{name}-{_digest(coordinates)}', fetch)}/*"


def _for_jakarta(source: Path, directory: Path) -> Path:
    """A copy of `source` that names JMS as its version 3 does."""
    directory.mkdir(parents=True, exist_ok=True)
    copy = directory / source.name
    text = source.read_text(encoding="utf-8")
    copy.write_text(text.replace("javax.jms", "jakarta.jms"), encoding="utf-8")
    return copy


def build(name: str, sources: Sequence[Path]) -> str:
    """Compiles `sources` against `jars(name)` and returns the class path that runs them."""
    libraries = jars(name)

    def compile_into(directory: Path) -> None:
        # The two categories left out only ever report on the clients' own jars.
        lint = ["-Xlint:all,-path,-classfile", "-Werror"]
        # Without an empty source path, javac also compiles the sources inside activemq-all.
        options = [
            "-sourcepath",
            "",
            "-encoding",
            "UTF-8",
            "-proc:none",
            "-cp",
            libraries,
            "-d",
            str(directory),
        ]
        inputs = sources
        if any(Path(libraries).parent.glob("jakarta.jms-api-[3-9]*.jar")):
            inputs = [_for_jakarta(source, directory / "sources") for source in sources]
        run([require("javac", _ADVICE), *lint, *options, *inputs])

    digest = _digest([libraries, *(source.read_text(encoding="utf-8") for source in sources)])
    return f"{cached(f'classes/{name}-{digest}', compile_into)}:{libraries}"


def command(class_path: str, home: Path, *arguments: str) -> list[str]:
    """A `java` command line. RocketMQ writes logs and state under `home`."""
    encodings = ["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]
    options = [f"-Duser.home={home}", *encodings, "-cp", class_path]
    return [require("java", _ADVICE), *options, *arguments]
