-- Runs the manual's set-up in Neovim. From the repository's top, with `capcard` on the PATH:
-- nvim --clean --headless -l editors/tests/neovim.lua

local manual = table.concat(vim.fn.readfile("docs/editors.md"), "\n")
assert(loadstring(manual:match("```lua\n(.-)```")))()
vim.cmd("filetype on")

local rule = "rules: [{reason: r, require: size('😀') < args.amont}]"
local file = vim.fn.tempname() .. ".yaml"
vim.fn.writefile({ "name: shop\r", "tools:\r", "- name: pay\r", "  args: [amount]\r", "  " .. rule .. "\r" }, file)
vim.cmd.edit(file)

local function mistake()
  return vim.iter(vim.diagnostic.get(0)):find(function(found)
    return found.code == "unknown-name"
  end)
end

local found = assert(vim.wait(20000, mistake) and mistake(), "no diagnostic came")
assert(vim.fn.getline(5):sub(found.col + 1, found.end_col) == "args.amont", vim.inspect(found))

vim.api.nvim_win_set_cursor(0, { 5, found.end_col })
local client = vim.lsp.get_clients({ name = "capcard" })[1]
local place = vim.lsp.util.make_position_params(0, client.offset_encoding)
local items = client:request_sync("textDocument/completion", place, 20000).result
vim.lsp.util.apply_text_edits({ items[1].textEdit }, vim.api.nvim_get_current_buf(), client.offset_encoding)
assert(vim.fn.getline(5):find("args.amount}", 1, true), vim.fn.getline(5))
assert(vim.wait(20000, function()
  return not mistake()
end), "the diagnostic stayed")
print("Neovim showed the mistake, and its completion mended it.\n")
