import stat

from harness import WORD_COUNT, NodeTest, Sentences, processes_under


class Dev(NodeTest):
    def test_one_command_runs_a_cluster_and_stops_all_of_it(self):
        node = self.launch("dev", ["--dev"])
        self.token = node.data / "token"
        broker = self.json(node, "list")["delta_log"].removeprefix("kafka://")
        self.assertEqual(stat.S_IMODE(self.token.stat().st_mode), 0o600)

        sentences = Sentences(broker)
        sentences.feed(10)
        self.output(
            node, "submit", "--name", "wc", "--workers", "2", WORD_COUNT, "--", *sentences.source
        )
        self.assert_exact(self.connect(node).job("wc"), sentences)
        del sentences

        # Two servers and two workers.
        self.assertEqual(len(processes_under(node.data)), 4)
        self.assertEqual(node.end(), 0)
        self.assertEqual(processes_under(node.data), [])
