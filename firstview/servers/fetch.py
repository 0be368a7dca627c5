"""Fetches Kafka, Redis and, where they are missing, Java and Maven, once, into the user's cache."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from schemas.errors import InputError

KAFKA_VERSION = "4.1.1"
OLDEST_JAVA = 17

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>firstview</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def redis_server() -> Path:
    return conda_package("redis-server", "8") / "bin" / "redis-server"


def kafka_jars() -> Path:
    return _once(f"kafka-{KAFKA_VERSION}", _resolve_kafka) / "jars"


@cache
def java_home() -> Path:
    if java := shutil.which("java"):
        report = subprocess.run(
            [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
        )
        found = dict(re.findall(r"(\S+) = (.*)", report.stderr))
        if float(found.get("java.specification.version", 0)) >= OLDEST_JAVA:
            return Path(found["java.home"])
    return conda_package("openjdk", "21") / "lib" / "jvm"


def _resolve_kafka(folder: Path) -> None:
    maven = shutil.which("mvn") or conda_package("maven", "3") / "bin" / "mvn"
    (folder / "pom.xml").write_text(_POM)
    result = subprocess.run(
        [maven, "--batch-mode", "--quiet", _COPY_JARS, "-DoutputDirectory=jars", "-DincludeScope=runtime"],
        cwd=folder,
        env={**os.environ, "JAVA_HOME": str(java_home())},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise OSError(f"Maven said: {(result.stdout + result.stderr).strip()[:1000]}")


def conda_package(package: str, major: str) -> Path:
    """The folder that holds a program from conda-forge, with all that it needs."""

    async def install(folder: Path) -> None:
        import rattler

        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"{package} {major}.*"], virtual_packages=system)
        await rattler.install(records, folder, show_progress=False)

    def install_on_own_loop(folder: Path) -> None:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, install(folder)).result()

    return _once(f"{package}-{major}", install_on_own_loop)


def _once(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder of that name. Processes take turns, and an interrupted fetch starts again."""
    folder = user_cache_path("firstview", ensure_exists=True) / name
    complete = folder / "complete"
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Fetching {name} into {folder.parent}, once", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                fill(folder)
            except InputError:
                raise
            except Exception as error:  # rattler's errors share no narrower base.
                raise InputError(
                    f"Could not fetch {name}. Check the network, or name servers of your own in "
                    f"FIRSTVIEW_KAFKA and FIRSTVIEW_REDIS. {error}"
                ) from error
            complete.touch()
    return folder
