"""The same few pairs, saved in every layout, by the ecosystem's own library where there is one."""

import base64
import csv
import gzip
import io
import json
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from capcheck.core.errors import BadImage
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.images import decode_image

CAPTIONS = [
    "A cat on a sofa.",
    'A café sign that says "open", in red; <b>=SUM(A1)</b> | sic',
    '"Two" dogs, running',
    "A bus.",
    "A plate of 12 eggs",
]
LAYOUTS = {}


def pixels(number):
    return np.random.default_rng(number).integers(0, 256, (8, 10, 3), dtype=np.uint8)


def encoded(image, kind="PNG", **settings):
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def png(number):
    return encoded(Image.fromarray(pixels(number)))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def put_images(folder, name="{}.png"):
    return [put(folder / name.format(n), png(n)).name for n in range(len(CAPTIONS))]


def put_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        for name, content in members:
            data = content.encode() if isinstance(content, str) else content
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return path


def put_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return path


def numbered():
    return list(enumerate(CAPTIONS))


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def delimited(rows, delimiter=",", ending="\n"):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def records(folder, prefix="images/"):
    names = put_images(folder / prefix)
    return [
        {"file_name": prefix + name, "caption": caption, "extra": f"00{number}"}
        for number, (name, caption) in enumerate(zip(names, CAPTIONS, strict=True))
    ]


def number_of(data):
    """Which of the test images this is, by its pixels."""
    found = np.asarray(decode_image(data))
    return next(number for number in range(100) if np.array_equal(found, pixels(number)))


def read(data, **options):
    """Each sample as (image number, caption), or as the cause of its problem."""
    with open_dataset(data, ReadOptions(**options)) as dataset:
        return [outcome(sample) for sample in dataset.samples()]


def outcome(sample):
    try:
        if sample.problem:
            raise BadImage(sample.problem)
        return number_of(sample.read()), sample.caption
    except BadImage as error:
        return str(error).partition(":")[0]


def layout(name):
    def register(make):
        LAYOUTS[make.__name__] = name, make
        return make

    return register


@layout("csv table")
def csv_table(folder):
    return put(folder / "pairs.csv", delimited(records(folder)))


@layout("tsv table")
def gzipped_tsv(folder):
    return put(folder / "pairs.tsv.gz", gzip.compress(delimited(records(folder), "\t").encode()))


@layout("jsonl table")
def jsonl_with_paths_upward(folder):
    (folder / "texts").mkdir(parents=True)
    return put(folder / "texts/pairs.jsonl", jsonl(records(folder / "texts", "../images/")))


@layout("json table")
def json_with_absolute_paths(folder):
    rows = [{**row, "file_name": str(folder / row["file_name"])} for row in records(folder)]
    return put(folder / "texts/pairs.json", json.dumps(rows, indent=1))


@layout("json table")
def json_in_an_object(folder):
    return put(folder / "pairs.json", json.dumps({"version": 1.5, "data": records(folder)}))


@layout("parquet table")
def parquet_table(folder):
    import polars as pl

    pl.DataFrame(records(folder)).write_parquet(folder / "pairs.parquet")
    return folder / "pairs.parquet"


@layout("csv table")
def flickr30k(folder):
    names = put_images(folder / "flickr30k_images")
    rows = [
        {"image_name": name, " comment_number": " 0", " comment": " " + caption}
        for name, caption in zip(names, CAPTIONS, strict=True)
    ]
    return put(folder / "results.csv", delimited(rows, "|"))


@layout("imagefolder")
def imagefolder(folder):
    put(folder / "test/metadata.jsonl", jsonl(records(folder / "test", "")[:2]))
    put(folder / "train/metadata.jsonl", jsonl(records(folder / "train", "")[2:]))
    return folder


@layout("Hugging Face parquet")
def hugging_face(folder):
    import datasets

    (folder / "data").mkdir(parents=True)
    images = [{"bytes": png(n), "path": f"{n}.png"} for n in range(len(CAPTIONS))]
    table = datasets.Dataset.from_dict({"photo": images, "text": CAPTIONS, "extra": list("abcde")})
    table = table.cast_column("photo", datasets.Image())
    for index in range(2):
        path = folder / f"data/train-0000{index}-of-00002.parquet"
        table.shard(2, index).to_parquet(path, batch_size=2)
    return folder


@layout("WebDataset")
def webdataset_shards(folder):
    import webdataset

    folder.mkdir(parents=True)
    with webdataset.ShardWriter(str(folder / "%05d.tar"), maxcount=3, verbose=0) as writer:
        for n, caption in enumerate(CAPTIONS):
            fields = {"png": png(n), "txt": caption, "json": {"caption": caption, "extra": n}}
            writer.write({"__key__": f"part.1/{n % 3}", **fields})
    put(folder / "00000_stats.json", '{"count": 3}')
    pq.write_table(pa.table({"url": ["http://x/a"], "caption": ["old"]}), folder / "00000.parquet")
    return folder


@layout("WebDataset")
def gzipped_tar_sorted_by_kind(folder):
    members = [(f"./{n}.PNG", png(n)) for n in range(5)] + [("._0.PNG", "litter")]
    members += [(f"./{n}.json", json.dumps({"caption": c})) for n, c in enumerate(CAPTIONS)]
    return put_tar(folder / "all.tar.gz", members)


@layout("img2dataset parquet")
def img2dataset_parquet(folder):
    folder.mkdir(parents=True)
    keys = [f"{n:09}" for n in range(5)]
    table = {"key": keys, "caption": CAPTIONS, "url": keys, "jpg": [png(n) for n in range(5)]}
    pq.write_table(pa.table(table), folder / "00000.parquet")
    put(folder / "00000_stats.json", '{"count": 5}')
    return folder


@layout("sidecar files")
def img2dataset_files(folder):
    put_images(folder / "00000", "{:09}.jpg")
    for n, caption in enumerate(CAPTIONS):
        put(folder / f"00000/{n:09}.txt", caption)
        put(folder / f"00000/{n:09}.json", json.dumps({"caption": caption, "key": f"{n:09}"}))
    put(folder / "00000_stats.json", '{"count": 5}')
    pq.write_table(pa.table({"url": ["http://x/a"], "caption": ["old"]}), folder / "00000.parquet")
    return folder


@layout("sidecar files")
def kohya(folder):
    put_images(folder / "10_name", "shot.v{}.PNG")
    for n, caption in enumerate(CAPTIONS):
        put(folder / f"10_name/shot.v{n}.{'txt' if n % 2 else 'caption'}", caption + "\r\n")
    for litter in ("__MACOSX/a.png", "10_name/._a.png", ".DS_Store", "10_name/README.txt"):
        put(folder / litter, "litter")
    return folder


@layout("COCO captions")
def coco(folder):
    names = put_images(folder / "val2014")
    for n, name in enumerate(names):
        put(folder / "train2014" / name, png(n + 50))
    document = {
        "info": {"year": 2014},
        "annotations": [{"id": n, "image_id": n, "caption": c} for n, c in enumerate(CAPTIONS)],
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "licenses": [{"id": 1}],
    }
    return put(folder / "annotations/captions_val2014.json", json.dumps(document))


@layout("COCO results")
def coco_results(folder):
    put_images(folder / "val2014", "COCO_val2014_{:012}.jpg")
    rows = [{"image_id": n, "caption": caption} for n, caption in enumerate(CAPTIONS)]
    return put(folder / "results/model.json", json.dumps(rows))


@layout("Karpathy split")
def karpathy(folder):
    images = [
        {"filepath": "val2014", "filename": name, "sentids": [n], "sentences": [{"raw": caption}]}
        for n, (name, caption) in enumerate(
            zip(put_images(folder / "val2014"), CAPTIONS, strict=True)
        )
    ]
    return put(folder / "dataset_coco.json", json.dumps({"images": images, "dataset": "coco"}))


def conversation(*turns):
    return [{"from": ("human", "gpt")[n % 2], "value": value} for n, value in enumerate(turns)]


@layout("LLaVA conversations")
def llava(folder):
    rows = [
        {
            "id": "same",
            "image": name,
            "conversations": conversation("<image>\nDescribe this image.", c),
        }
        for name, c in zip(put_images(folder / "images"), CAPTIONS, strict=True)
    ]
    return put(folder / "chat.json", json.dumps(rows))


def messages(*turns):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]


def parts(text, **image):
    return [
        *({"type": key, key: value} for key, value in image.items()),
        {"type": "text", "text": text},
    ]


@layout("chat messages")
def llama_factory(folder):
    rows = [
        {
            "messages": messages("<image>Narrate this photo.", r["caption"]),
            "images": [r["file_name"]],
        }
        for r in records(folder)
    ]
    return put(folder / "train.json", json.dumps(rows, indent=1))


@layout("chat messages")
def content_parts(folder):
    system = {"role": "system", "content": "You help."}
    turns = [
        messages(
            parts("Describe it.", image=f"file://{folder}/{r['file_name']}"), parts(r["caption"])
        )
        for r in records(folder)
    ]
    return put(folder / "train.jsonl", jsonl({"messages": [system, *own]} for own in turns))


@layout("chat messages")
def openai_with_images_inline(folder):
    uris = ["data:image/png;base64," + base64.b64encode(png(n)).decode() for n, _ in numbered()]
    turns = [messages(parts("What is this?", image_url={"url": uris[n]}), c) for n, c in numbered()]
    return put(folder / "train.jsonl", jsonl({"messages": own} for own in turns))


def put_parquet(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, row_group_size=3)
    return path


def embedded(number):
    return {"bytes": png(number), "path": f"{number}.png"}


@layout("LLaVA conversations in parquet")
def conversations_in_parquet(folder):
    request = "<image>\nWrite an exhaustive depiction of the given image."
    table = {
        "image": [embedded(n) for n, _ in numbered()],
        "conversations": [conversation(request, caption) for caption in CAPTIONS],
    }
    return put_parquet(folder / "train.parquet", table)


@layout("Hugging Face parquet")
def lists_of_images_in_parquet(folder):
    table = {"images": [[embedded(n)] for n, _ in numbered()], "caption": CAPTIONS}
    return put_parquet(folder / "train.parquet", table)


@layout("Hugging Face arrow")
def saved_to_disk(folder):
    import datasets

    rows = {"image": [embedded(n) for n, _ in numbered()], "text": CAPTIONS}
    table = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    splits = {"test": table.select([0]), "train": table.select(range(1, len(table)))}
    datasets.DatasetDict(splits).save_to_disk(
        folder, num_shards={"test": 1, "train": len(table) - 1}
    )
    return folder


@layout("JSON keyed by image")
def kohya_metadata(folder):
    put_images(folder / "images", "shot.v{}.png")
    rows = {
        f"shot.v{n}": {"caption": caption, "train_resolution": [8, 10]} for n, caption in numbered()
    }
    return put(folder / "meta_cap.json", json.dumps(rows, indent=2))


@layout("JSON keyed by image")
def captions_by_path(folder):
    rows = {row["file_name"]: row["caption"] for row in records(folder)}
    return put(folder / "captions.json", json.dumps(rows))


def text_area(*texts, **region):
    return {"result": [{"type": "textarea", "value": {"text": list(texts), **region}}]}


@layout("Label Studio export")
def label_studio(folder):
    tasks = [
        {
            "data": {"captioning": f"/data/local-files/?d={row['file_name']}"},
            "annotations": [
                {**text_area("Skipped"), "was_cancelled": True},
                text_area("A region", x=1, y=2),
                text_area(row["caption"]),
            ],
        }
        for row in records(folder)
    ]
    return put(folder / "export.json", json.dumps(tasks))


@layout("jsonl table")
def data_juicer(folder):
    rows = [
        {"text": f"<__dj__image>\n{row['caption']} <|__dj__eoc|>", "images": [row["file_name"]]}
        for row in records(folder)
    ]
    return put(folder / "dataset.jsonl", jsonl(rows))


@layout("sidecar files")
def onetrainer(folder):
    put_images(folder)
    for n, caption in numbered():
        put(folder / f"{n}.txt", caption)
        put(folder / f"{n}-masklabel.png", png(n + 50))
        put(folder / f"{n}.meta.json", json.dumps({"n": n}))
    return folder


@layout("sidecar files")
def zip_of_images(folder):
    members = [
        m for n, c in numbered() for m in ((f"set/{n}.png", png(n)), (f"set\\{n}.png.txt", c))
    ]
    return put_zip(folder / "photos.zip", [*members, ("__MACOSX/set/._0.png", "litter")])


@layout("imagefolder")
def metadata_beside_a_zip(folder):
    put_zip(folder / "images.zip", [(f"images/{n}.png", png(n)) for n, _ in numbered()])
    rows = [{"file_name": f"images/{n}.png", "text": caption} for n, caption in numbered()]
    put(folder / "metadata.csv", delimited(rows))
    return folder


@layout("WebDataset")
def tar_of_dotted_names(folder):
    members = [
        (f"shot_jpg.rf.{n}a7f.{kind}", data)
        for n, c in numbered()
        for kind, data in (("png", png(n)), ("txt", c))
    ]
    return put_tar(folder / "00000.tar", members)


@layout("Flickr8k tokens")
def flickr8k(folder):
    names = put_images(folder / "Flicker8k_Dataset")
    lines = [f"{name}#0\t{caption}\n" for name, caption in zip(names, CAPTIONS, strict=True)]
    return put(folder / "Flickr8k_text/Flickr8k.token.txt", "".join(lines))


def dicom(values, photometric="MONOCHROME2", bits=None, **tags):
    import pydicom

    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    file.update(tags)
    data = io.BytesIO()
    file.save_as(data, enforce_file_format=True)
    return data.getvalue()


@layout("csv table")
def dicom_reports(folder):
    for n in range(5):
        put(folder / f"study/IM{n}", dicom(pixels(n), "RGB"))
    rows = [{"path": f"study/IM{n}", "report": caption} for n, caption in enumerate(CAPTIONS)]
    return put(folder / "reports.csv", delimited(rows))
