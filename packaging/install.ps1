# install.ps1 [URL or FOLDER of a release]
# Installs kimi-otel in $env:KIMI_OTEL_INSTALL_DIR, by default ~\.local\bin, and changes no other file.
param([string]$Release = '@RELEASE_URL@')

# A function, so that under `irm | iex` its preferences do not stay in the user's shell.
function Install-KimiOtel([string]$Release) {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    if (-not $Release) { throw 'give the URL or the folder of a release' }
    $folder = $env:KIMI_OTEL_INSTALL_DIR
    if (-not $folder) { $folder = [IO.Path]::Combine($HOME, '.local', 'bin') }
    $folder = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($folder)
    # Windows on Arm runs this one too.
    $archive = 'kimi-otel-windows-x86_64.tar.gz'

    $work = [IO.Directory]::CreateDirectory((Join-Path $folder ".kimi-otel.$([Guid]::NewGuid())")).FullName
    try {
        foreach ($name in 'SHA256SUMS', $archive) {
            if ($Release -match '^https?://') {
                $reply = Invoke-WebRequest -UseBasicParsing -Uri "$($Release.TrimEnd('/'))/$name"
                [IO.File]::WriteAllBytes((Join-Path $work $name), $reply.RawContentStream.ToArray())
            } else {
                [IO.File]::Copy((Convert-Path -LiteralPath (Join-Path $Release $name)), (Join-Path $work $name))
            }
        }
        $actual = (Get-FileHash -Algorithm SHA256 -LiteralPath (Join-Path $work $archive)).Hash
        $sums = [IO.File]::ReadAllLines((Join-Path $work 'SHA256SUMS'))
        if (-not ($sums -match "^$actual [ *]$([regex]::Escape($archive))$")) {
            throw "$archive does not match its checksum; nothing was installed"
        }
        # Git's tar would take a drive's letter for a host.
        Push-Location -LiteralPath $work
        try { tar xzf $archive } finally { Pop-Location }
        $new = Join-Path $work 'kimi-otel/bin/kimi-otel.exe'
        if ($LASTEXITCODE -ne 0 -or -not [IO.File]::Exists($new)) { throw "cannot unpack $archive" }

        # A running program cannot be replaced or deleted, but it can be renamed.
        $program = Join-Path $folder 'kimi-otel.exe'
        if ([IO.File]::Exists($program)) { [IO.File]::Move($program, "$program.$([Guid]::NewGuid()).old") }
        [IO.File]::Move($new, $program)
        foreach ($old in [IO.Directory]::GetFiles($folder, 'kimi-otel.exe.*.old')) {
            Remove-Item -LiteralPath $old -ErrorAction SilentlyContinue
        }
    } finally {
        Remove-Item -LiteralPath $work -Recurse -Force
    }

    "Installed kimi-otel in $folder."
    if ($env:PATH.Split([IO.Path]::PathSeparator) -notcontains $folder) { 'Add that folder to your PATH.' }
    'Next: kimi-otel init. After an upgrade: kimi-otel service install, or kimi-otel hook install.'
}

Install-KimiOtel $Release
