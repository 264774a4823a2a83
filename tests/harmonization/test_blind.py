"""From an ESS-DIVE server on loopback, through phase B."""

import io
import json
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest

from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.studies.harmonization import blind
from leadline.studies.harmonization.corpus.packages import find_package
from tests.support.harmonization import PIT, synthetic_lab

ID, DOI = "ess-dive-0a1b2c3d4e5f678-20260101T000000000", "doi:10.5555/NEW.1"
READINGS = "Time,Site,VWC_10cm\n" + "".join(
    f"2025-07-01 {hour:02}:00,N1,0.{30 - hour}\n" for hour in range(12)
)
FILES = {"data/soil readings.csv": READINGS, "sites.csv": "Site,Latitude,Longitude\nN1,39,-107\n"}
REFERENCE = "datetime_UTC,site_id,depth_m,replicate,volumetric_water_content_m3_m3\n" + "".join(
    f"2025-07-01T{hour + 7:02}:00:00Z,N1,0.1,1,0.{30 - hour}\n" for hour in range(12)
)
AGENT = ("model=string-matching", "condition=end-to-end")


class Archive(BaseHTTPRequestHandler):
    """`GET /packages/{id}`, with the whole identifier percent-encoded, and the files that it lists."""

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        objects = {f"/catalog/d1/mn/v2/object/file-{n}": name for n, name in enumerate(server.files)}
        distribution = [
            {"name": name, "contentUrl": server.url + path, "contentSize": len(server.files[name]) / 1024}
            for path, name in objects.items()
        ]
        dataset = {"@id": DOI, "description": ["Times are UTC-7."], "distribution": distribution}
        record = json.dumps({"id": ID, "isPublic": True, "dataset": dataset})
        bodies = {path: server.spoiled or server.files[name] for path, name in objects.items()}
        bodies |= {f"/packages/{quote(name, safe='')}": record for name in (ID, DOI)}
        body = bodies.get(self.path, '{"detail": "No datasets were found."}')
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(server.refusal or (200 if self.path in bodies else 404))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def archive():
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.requests, server.spoiled = dict(FILES), [], None
        server.refusal = None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def lab(tmp_path, archive):
    return synthetic_lab(tmp_path, [PIT]).configure(
        {"api": archive.url}, phase="B", blind={"packages": [DOI]}
    )


def deliver(lab):
    """The person fills in their packet, and it comes back."""
    if not (lab.root / "packet").exists():
        blind.write_packet(lab.study(), lab.root / "packet")
    mapping = json.loads((lab.root / f"packet/return/{ID}/mapping.json").read_text())
    mapping["data_payload_files"] = ["data/soil readings.csv"]
    lab.write(f"packet/return/{ID}/mapping.json", json.dumps(mapping))
    lab.write(f"packet/return/{ID}/harmonized.csv", REFERENCE)
    shutil.copytree(lab.root / "packet/return", lab.root / "gold/lab/blind")


@pytest.mark.parametrize("name", [ID, DOI, "https://doi.org/10.5555/new.1"])
def test_a_package_is_fetched_once_and_pinned(tmp_path, archive, name):
    package = find_package(name, tmp_path, archive.url)
    assert {file: path.read_text() for file, path in package.files.items()} == FILES
    assert (package.identifier, package.pin.doi, package.pin.files) == (ID, DOI, package.hashes)
    archive.requests.clear()
    assert find_package(DOI, tmp_path, archive.url) == find_package(ID, tmp_path, None) == package
    assert archive.requests == []


def test_local_files_are_kept_and_pinned_when_their_doi_is_looked_up(tmp_path, archive):
    write_texts(tmp_path / ID, {"mine.csv": "a,b"})
    assert list(find_package(DOI, tmp_path, archive.url).pin.files) == ["mine.csv"]
    assert find_package(DOI, tmp_path, None).identifier == ID


def test_a_pin_holds_against_edits_here_and_at_the_archive(tmp_path, archive):
    package = find_package(ID, tmp_path, archive.url)
    package.files["sites.csv"].write_text("edited")
    with pytest.raises(InputError, match=r"differs from .* in sites.csv"):
        find_package(ID, tmp_path, archive.url)
    shutil.rmtree(package.folder)
    archive.files["sites.csv"] += "N2,39,-107\n"
    with pytest.raises(InputError, match="checksum"):
        find_package(DOI, tmp_path, archive.url)
    assert not package.folder.exists()
    archive.files = FILES
    assert find_package(DOI, tmp_path, archive.url).hashes == package.pin.files


@pytest.mark.parametrize("name", ["../outside.csv", "a/../../outside.csv", "", "a\nb"])
def test_a_file_name_cannot_leave_its_package(tmp_path, archive, name):
    archive.files[name] = "x"
    with pytest.raises(InputError, match="outside its package"):
        find_package(ID, tmp_path / "raw", archive.url)
    assert len(archive.requests) == 1


def test_an_error_page_is_not_taken_for_a_file(tmp_path, archive):
    archive.spoiled = "<html>Try again later</html>" * 50
    with pytest.raises(InputError, match="bytes, not"):
        find_package(ID, tmp_path, archive.url)
    archive.spoiled = None
    assert find_package(ID, tmp_path, archive.url).files.keys() == FILES.keys()


def test_a_zip_is_unpacked_beside_itself_and_overwrites_nothing(tmp_path, archive):
    for name, members in {"data/more.zip": ["deep/a.csv", "../up.csv"], "again.zip": ["sites.csv"]}.items():
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as pack:
            for member in (*members, "__MACOSX/._a.csv"):
                pack.writestr(member, "a,b")
        archive.files[name] = packed.getvalue()
    package = find_package(ID, tmp_path, archive.url)
    assert package.files.keys() - archive.files.keys() == {
        "data/deep/a.csv",
        "data/up.csv",
        "again/sites.csv",
    }
    assert package.files["sites.csv"].read_text() == FILES["sites.csv"]
    shutil.rmtree(package.folder)
    assert find_package(ID, tmp_path, archive.url).hashes == package.pin.files


def test_a_private_package_is_called_private(tmp_path, archive):
    archive.refusal = 401
    with pytest.raises(InputError, match=r"401.*It may be private"):
        find_package(ID, tmp_path, archive.url)


def test_an_unknown_package_says_what_to_do(tmp_path, archive):
    with pytest.raises(InputError, match="404"):
        find_package("ess-dive-unknown", tmp_path, archive.url)
    with pytest.raises(InputError, match="leadline fetch"):
        find_package(DOI, tmp_path, None)
    with pytest.raises(InputError, match="cannot name a package"):
        find_package("../up", tmp_path, archive.url)


@pytest.mark.slow
def test_a_package_goes_from_the_archive_through_phase_b(lab, archive):
    shell = lab.shell
    assert shell.leadline("fetch", DOI, "--into", "corpus/raw", "--api", archive.url).stdout == f"{ID}\n"
    (before,) = lab.run(*AGENT).results
    assert (before.value(), before.value("output_equivalence"), before.value("code_runs")) == (None, None, 1)
    assert before.grade.details["nearest"] == "d15"

    assert "Sealed 2 new outputs" in shell.leadline("blind", "seal", "study=lab").stdout
    shell.leadline("blind", "packet", "packet", "study=lab")
    packet = {name for name in files_under(lab.root / "packet") if not name.startswith("raw/")}
    assert packet == {"README.md", "schema.yaml", f"return/{ID}/mapping.json"}

    deliver(lab)
    evaluation = lab.stored()
    (after,) = evaluation.results
    assert [record.key for record in after.records] == [record.key for record in before.records]
    assert (after.value(), after.value("table_equal"), after.value("payload_file_f1")) == (1, 1, 1)
    assert after.value("mapping_exact") is None, "the person left the rules blank"
    assert evaluation.checks["sealed_before_reference"].reason == "2 scored outputs match their seals."
    assert ID in evaluation.study.findings(evaluation.results).data["checklist"]["Prospective datasets"]

    assert lab.run("model=string-matching", "condition=harmonizer").valid, (
        "the gold bundle can only come later"
    )
    assert not lab.run(*AGENT, "repeats=2").valid, "a later try was never sealed"


@pytest.mark.slow
def test_output_cannot_be_sealed_once_its_reference_is_there(lab):
    lab.run(*AGENT)
    deliver(lab)
    evaluation = lab.stored()
    with pytest.raises(InputError, match="a seal would prove nothing"):
        blind.seal(evaluation.study, evaluation.results)
    assert not evaluation.valid


def test_output_that_differs_from_its_seal_is_invalid(lab):
    evaluation = lab.run(*AGENT)
    blind.seal(evaluation.study, evaluation.results)
    lab.shell.edit("seals/lab.json", '"output": "', '"output": "0')
    deliver(lab)
    assert not lab.stored().valid


def test_a_person_may_exclude_the_package(lab):
    evaluation = lab.run(*AGENT)
    assert evaluation.study.findings(evaluation.results).data["results"][0]["end_to_end"] is None
    lab.write(f"gold/lab/blind/{ID}/mapping.json", '{"harmonization_mappings": "Too short a record."}')
    (result,) = lab.stored().results
    assert (result.value(), result.value("decision"), result.value("output_equivalence")) == (0, 0, None)


def test_a_package_of_the_corpus_is_not_new(lab):
    lab.configure(blind={"packages": [lab.entries()[PIT]["dataset_identifier"]]})
    with pytest.raises(InputError, match="same payload file"):
        lab.study()
