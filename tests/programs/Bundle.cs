// Publishes an application and a runtime in a single file, as `dotnet publish` does with a package from the network.
// The arguments are the SDK's host for such files, the application's assembly, the runtime's folder and that of the result.
using System.Collections.Generic;
using System.IO;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

string assembly = Path.GetFileName(args[1]), name = Path.GetFileNameWithoutExtension(assembly);
string host = Path.Combine(args[3], "host");
HostWriter.CreateAppHost(args[0], host, assembly);
List<FileSpec> files = [new(host, name), new(args[1], assembly)];
foreach (string library in Directory.GetFiles(args[2], "*.dll"))
    files.Add(new(library, Path.GetFileName(library)));
new Bundler(name, args[3], targetOS: OSPlatform.Linux, targetArch: RuntimeInformation.OSArchitecture).GenerateBundle(files);
