"""Downloads, from a server of our own on loopback."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from torchvision import datasets

from heavystab.nets import sources
from heavystab.studies.networks.study import NetworkStudy

PIXELS = np.random.default_rng(0).integers(256, size=(6, 3072), dtype=np.uint8)
LABELS = [0, 1, 2, 0, 1, 2]


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """Serves ``files`` under /good/, half of each under /half/, and 403 for anything else.

    Under /silent/ it begins an answer, and then waits for the client to hang up.
    """
    files = {}
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            _, mirror, name = self.path.split("/")
            self.send_response(200 if mirror in {"good", "half", "silent"} else 403)
            self.end_headers()
            if mirror == "silent":
                self.connection.settimeout(None)
                self.rfile.read()
                return
            self.wfile.write(files[name][: None if mirror == "good" else len(files[name]) // 2])

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", files, asked
        http.shutdown()


@pytest.fixture
def mnist_mirrors(server, monkeypatch):
    """Serves four small files, and returns a function that names a data set's mirrors."""
    address, files, _ = server
    for part in ("train", "t10k"):
        images = struct.pack(">4i", 2051, 6, 28, 28) + PIXELS[:, :784].tobytes()
        files[f"{part}-images-idx3-ubyte.gz"] = gzip.compress(images)
        labels = struct.pack(">2i", 2049, 6) + bytes(LABELS)
        files[f"{part}-labels-idx1-ubyte.gz"] = gzip.compress(labels)

    def use(*names, dataset="mnist", loader=datasets.MNIST):
        monkeypatch.setattr(loader, "mirrors", [f"{address}/{name}/" for name in names])
        monkeypatch.setattr(loader, "resources", [(n, md5(c)) for n, c in files.items()])
        digests = {name[:-3]: md5(gzip.decompress(packed)) for name, packed in files.items()}
        monkeypatch.setitem(sources._IDX_MD5, dataset, digests)

    return use


def test_fashion_mnist_has_its_own_folder_and_is_not_taken_for_mnist(mnist_mirrors, tmp_path):
    mnist_mirrors("good", dataset="fashion-mnist", loader=datasets.FashionMNIST)
    study = NetworkStudy(dataset="FashionMNIST", data_dir=tmp_path, batch_sizes=2)
    assert study.heading().endswith("6 training and 6 test images of Fashion-MNIST")
    assert study.images.y_test.tolist() == LABELS and study.departures()["images"] == 6
    assert len(list(tmp_path.glob("FashionMNIST/raw/*.gz"))) == 4
    for name, digest in sources._IDX_MD5["mnist"].items():
        assert not sources._find(tmp_path, name, digest)


def test_mnist_comes_from_the_next_mirror_and_only_once(
    server, mnist_mirrors, tmp_path, monkeypatch
):
    mnist_mirrors("forbidden", "good")
    monkeypatch.setenv("HEAVYSTAB_DATA", str(tmp_path))
    data = sources.load("mnist")
    assert np.array_equal(data.x_train.reshape(6, -1), PIXELS[:, :784])
    server[2].clear()
    assert sources.load("mnist", tmp_path).digest == data.digest and not server[2]


def test_a_silent_mirror_gives_way_and_the_user_sees_size_place_and_progress(
    mnist_mirrors, tmp_path, monkeypatch, capsys
):
    mnist_mirrors("silent", "good")
    patience = iter([0.3, 900])
    impatient = sources._impatient

    def in_turn():
        monkeypatch.setattr(sources, "_PATIENCE", next(patience))
        return impatient()

    monkeypatch.setattr(sources, "_impatient", in_turn)
    assert sources.load("mnist", tmp_path).y_test.tolist() == LABELS
    shown = capsys.readouterr()
    assert shown.err.count("Downloading MNIST (about 12 MB)") == 2 and "timed out" in shown.err
    assert f"/good/ to {tmp_path / 'MNIST' / 'raw'}" in shown.err and "B/s" in shown.err
    sources.load("mnist", tmp_path)
    assert capsys.readouterr() == ("", "") and not shown.out


@pytest.mark.parametrize("mirror", ["forbidden", "half"])
def test_a_failed_download_says_which_files_to_put_where(mnist_mirrors, tmp_path, mirror):
    mnist_mirrors(mirror)
    with pytest.raises(OSError, match=r"train-images-idx3-ubyte\.gz") as error:
        sources.load("mnist", tmp_path)
    assert str(tmp_path / "MNIST" / "raw") in str(error.value)
    mnist_mirrors("good")
    assert sources.load("mnist", tmp_path).y_test.tolist() == LABELS


@pytest.mark.parametrize(
    "place",
    [
        "MNIST/raw/{name}",
        "MNIST/raw/{dotted}",
        "{name}",
        "{name}.gz",
        "mnist/{dotted}",
        "archive/{name}/{name}",
        "data/MNIST/raw/{name}.gz",
    ],
)
def test_mnist_is_found_where_people_put_it_and_nothing_is_changed(
    server, mnist_mirrors, tmp_path, place
):
    mnist_mirrors("forbidden")
    folder = tmp_path / "my [data]"
    (folder / "FashionMNIST").mkdir(parents=True)
    for archive, packed in server[1].items():
        name = archive.removesuffix(".gz")
        file = folder / place.format(name=name, dotted=name.replace("-idx", ".idx"))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(packed if file.suffix == ".gz" else gzip.decompress(packed))
        (folder / "FashionMNIST" / name).write_bytes(gzip.decompress(packed)[:-1] + b"\x07")
    before = set(folder.rglob("*"))
    data = sources.load("mnist", folder)
    assert data.y_test.tolist() == LABELS
    assert np.array_equal(data.x_train.reshape(6, -1), PIXELS[:, :784])
    assert set(folder.rglob("*")) == before and not server[2]


def test_only_a_damaged_mnist_file_is_downloaded_again(server, mnist_mirrors, tmp_path):
    mnist_mirrors("good")
    digest = sources.load("mnist", tmp_path).digest
    archive = tmp_path / "MNIST" / "raw" / "t10k-images-idx3-ubyte.gz"
    unpacked = archive.with_suffix("")
    unpacked.write_bytes(gzip.decompress(archive.read_bytes())[:-100])
    archive.write_bytes(archive.read_bytes()[:-100])
    server[2].clear()
    assert sources.load("mnist", tmp_path).digest == digest
    assert set(server[2]) == {f"/good/{archive.name}"} and unpacked.exists()


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_arrives_from_either_origin_with_its_channels_first(
    server, tmp_path, monkeypatch, name
):
    address, files, _ = server
    loader = getattr(datasets, name.upper())
    batch = pickle.dumps({"data": PIXELS, "labels": LABELS, "names": ["a", "b", "c"]})
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo(f"{loader.base_folder}/batch")
        member.size = len(batch)
        tar.addfile(member, io.BytesIO(batch))
    files[loader.filename] = archive.getvalue()
    changes = dict.fromkeys(["train_list", "test_list"], (("batch", md5(batch)),))
    changes |= {"meta": {"filename": "batch", "key": "names", "md5": md5(batch)}}
    changes |= {"tgz_md5": md5(archive.getvalue()), "url": f"{address}/half/{loader.filename}"}
    for attribute, value in changes.items():
        monkeypatch.setattr(loader, attribute, value)
    monkeypatch.setattr(sources, "_CIFAR_MIRROR", f"{address}/forbidden/")

    with pytest.raises(OSError, match=f"Fetch {loader.filename}"):
        sources.load(name, tmp_path)
    if name == "cifar10":
        monkeypatch.setattr(loader, "url", f"{address}/good/{loader.filename}")
    else:
        monkeypatch.setattr(sources, "_CIFAR_MIRROR", f"{address}/good/")
    assert np.array_equal(sources.load(name, tmp_path).x_train, PIXELS.reshape(6, 3, 32, 32))
