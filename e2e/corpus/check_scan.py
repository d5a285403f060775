"""`roster scan` on real configs."""

from corpus import CONFIGS, Check, config_files, labels

FIELDS = ("kind", "identifier", "version")


class Scan(Check):
    def test_every_label_is_matched(self) -> None:
        entries = self.data("scan", *config_files())["entries"]
        found = {(entry["file"], entry["name"]): [entry[field] for field in FIELDS] for entry in entries}
        self.assertTrue(labels())
        for label in labels():
            with self.subTest(case=label["case"], name=label["name"]):
                file = str(CONFIGS / label["case"] / label["file"])
                self.assertEqual(found.get((file, label["name"])), [label[field] for field in FIELDS])

    def test_every_file_has_entries_and_no_problem(self) -> None:
        for file in config_files():
            with self.subTest(file=str(file.relative_to(CONFIGS))):
                scanned = self.data("scan", file)
                self.assertEqual(scanned["problems"], [])
                self.assertTrue(scanned["entries"])
