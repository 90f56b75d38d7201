// Starts the installed `capcard lsp`, which does all the work.

import { type ExtensionContext, type FileSystemWatcher, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

async function start(files: FileSystemWatcher): Promise<void> {
  const settings = workspace.getConfiguration("capcard");
  const command = settings.get<string>("path", "capcard");
  const bases = settings.get<string[]>("bases", []).map((base) => `--base=${base}`);
  const documentSelector = ["json", "jsonc", "yaml"].flatMap((language) => [
    { language, scheme: "file" },
    { language, scheme: "untitled" },
  ]);
  client = new LanguageClient(
    "capcard",
    { command, args: ["lsp", ...bases] },
    { documentSelector, synchronize: { fileEvents: files } },
  );
  try {
    await client.start();
  } catch {
    client = undefined;
    void window.showErrorMessage(
      `"${command} lsp" did not start. Install or upgrade capcard, or set capcard.path.`,
    );
  }
}

export async function activate(context: ExtensionContext): Promise<void> {
  const files = workspace.createFileSystemWatcher("**/*.{json,jsonc,yaml,yml}");
  const settings = workspace.onDidChangeConfiguration(async (change) => {
    if (change.affectsConfiguration("capcard")) {
      await deactivate();
      await start(files);
    }
  });
  context.subscriptions.push(files, settings);
  await start(files);
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}
