#include "job_test.hpp"

// scripts/test-install builds and runs the project.
namespace tine::test {
namespace {

using testing::HasSubstr;

using NewProject = JobTest;

TEST_F(NewProject, IsNamedAfterItsDirectory) {
  const std::map<std::string, std::string> names{{"a/b/fraud_checks", "fraud_checks"},
                                                 {"slash/", "slash"},
                                                 {".My (\"job\")", "My---job"},
                                                 {"\xE5\x8F\x89", "my-job"},
                                                 {std::string(200, 'n'), std::string(64, 'n')}};
  for (const auto& [directory, name] : names) {
    const std::filesystem::path project = scratch / directory;
    EXPECT_THAT(output_of({"tine", "new", project}), HasSubstr("build/bin/" + name + " run"));
    EXPECT_THAT(read_file(project / "CMakeLists.txt"), HasSubstr("project(" + name + " "));
    EXPECT_THAT(read_file(project / "main.cpp"), HasSubstr("tine::run(\"" + name + "\""));
  }
}

TEST_F(NewProject, TakesAnEmptyDirectoryAndNoOther) {
  const std::filesystem::path project = scratch / "project";
  std::filesystem::create_directory(project);
  append_file(project / "job.cpp", "mine");
  expect_failure(run({"tine", "new", project}), {project, "it is not empty"});
  EXPECT_EQ(read_file(project / "job.cpp"), "mine");
  EXPECT_FALSE(exists(project / "main.cpp"));

  append_file(scratch / "file", "");
  expect_failure(run({"tine", "new", scratch / "file"}), {"Not a directory"});

  remove(project / "job.cpp");
  output_of({"tine", "new", project});
  EXPECT_THAT(read_file(project / "job_test.cpp"), HasSubstr("tine::TestDriver"));
}

TEST_F(NewProject, NeedsOneDirectory) {
  expect_failure(run({"tine", "new"}), {"name one directory", "tine new --help"}, 2);
  expect_failure(run({"tine", "new", data, data}), {"name one directory"}, 2);
  expect_failure(run({"tine", "new", "-f"}), {"./-NAME"}, 2);
  expect_failure(run({"tine", "new", data, "--force"}), {"there is no flag --force"}, 2);
  EXPECT_FALSE(std::filesystem::exists(data));
}

}  // namespace
}  // namespace tine::test
