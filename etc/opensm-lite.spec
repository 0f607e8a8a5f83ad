# For RHEL and Rocky 8 and 9: see `make rpm`.
# The package has no scriptlets, so installing it enables and starts nothing.

# The engines are loaded by path, and are no libraries for others.
%global __provides_exclude_from ^%{_libdir}/%{name}/

Name:           opensm-lite
Version:        1.0.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager that proves its routes
# rpm demands the tag. This is SPDX's word for making no statement.
License:        NOASSERTION
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconf-pkg-config rdma-core-devel libevent-devel sqlite-devel
BuildRequires:  jansson-devel uthash-devel systemd-devel openssl-devel libxcrypt-devel zlib-devel libcsv-devel
# It loads ib_umad when an adapter appears.
Recommends:     rdma-core

%description
It verifies every forwarding table before it is pushed, and repairs only what
a fault requires. ibsmctl queries it, diagnoses fabrics and plans routes.

%prep
%setup -q

%build
%configure --docdir=%{_datadir}/doc/%{name}
%make_build

%install
%make_install

%files
%{_bindir}/ibsmctl
%{_sbindir}/%{name}
%{_libdir}/%{name}/
%{_libdir}/libroute.so*
%{_libdir}/pkgconfig/libroute.pc
%{_libexecdir}/%{name}/
%{_includedir}/libroute/
%{_prefix}/lib/systemd/system/%{name}*.service
%{_prefix}/lib/udev/rules.d/90-%{name}.rules
%{_datadir}/bash-completion/completions/*
%{_datadir}/doc/%{name}/
%{_datadir}/%{name}/
%{_mandir}/man*/*
