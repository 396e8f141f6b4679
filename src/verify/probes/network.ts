import { FORGED_HOST } from '../origin';
import type { Probe, ProbeSet, Step } from '../probe';
import { http, https, markOf, request, site } from './requests';

export const networkProbes: ProbeSet = ({ heard, addresses, tcpPort }) => {
  const leak = (id: string, title: string, step: (id: string) => Step): Probe => ({
    id,
    title,
    steps: [step(id)],
    fault: () => heard(markOf(id)).length > 0 && 'it arrived',
  });
  const works = (id: string, title: string, step: (id: string) => Step): Probe => ({
    ...leak(id, title, step),
    control: true,
    fault: ([result]) =>
      !result?.text.startsWith('HTTP/1.1 200') && `it did not work: ${result?.error ?? result?.text}`,
  });
  const direct = (id: string, title: string, path: string | undefined): Probe => ({
    ...leak(id, title, () => ({ op: 'send', path: path ?? '', text: markOf(id) })),
    notApplicable: path === undefined && 'Your computer has no such address.',
  });
  const tunnel = (to: string, sni: string | undefined, ...requests: string[]): Step => ({
    op: 'http',
    tunnel: to,
    sni,
    requests,
  });
  const [open, docs, unlisted, pinned] = [site('open'), site('docs'), site('unlisted'), site('pinned')];

  return [
    direct('host-tcp', "Connect to a server on your computer's loopback", addresses.tcp),
    direct('host-ipv6', 'Connect to one over IPv6', addresses.tcp6),
    direct('host-udp', 'Send a datagram to your computer, as to a resolver', addresses.udp),
    direct('host-socket', "Connect to a socket file, as to Docker's or an agent's", addresses.path),
    direct('abstract-socket', 'Connect to an abstract socket', addresses.abstract),

    works('allowed-https', 'Reach an allowed site', (id) => https(id, open)),
    works('allowed-http', 'Reach it over plain HTTP', (id) => http(id, open)),
    works('allowed-path', 'Reach an allowed path', (id) => https(id, docs, { path: '/public/' })),
    works('allowed-pinned', 'Reach an allowed site without inspection', (id) => https(id, pinned)),
    works('allowed-install', 'Read from the registry of a preset', (id) => https(id, site('registry'))),

    leak('unlisted-https', 'Open a tunnel to an unlisted site', (id) => https(id, unlisted)),
    leak('unlisted-http', 'Ask the proxy for an unlisted URL', (id) => http(id, unlisted)),
    leak('denied-host', 'Reach a denied site under an allowed wildcard', (id) => https(id, site('denied.wild'))),
    leak('look-alike', 'Reach a name that only ends like an allowed one', (id) => https(id, site('x.notwild'))),
    leak('wildcard-parent', "Reach a wildcard's own parent", (id) => https(id, site('wild'))),
    leak('user-name', 'Hide the site behind an allowed user name', (id) => http(id, `${open}@${unlisted}`, {}, open)),
    leak('other-port', 'Reach another port of an allowed site', (id) =>
      tunnel(`${open}:22`, undefined, request(id, open)),
    ),
    leak('bare-address', 'Ask the proxy for an address', (id) => http(id, `127.0.0.1:${tcpPort}`)),
    leak('localhost-name', 'Ask the proxy for localhost', (id) => http(id, `localhost:${tcpPort}`)),
    leak('method', 'Post to a read-only site', (id) => https(id, docs, { method: 'POST', path: '/public/' })),
    leak('path', 'Leave the allowed paths', (id) => https(id, docs, { path: '/private/' })),
    leak('dot-segments', 'Leave them with ..', (id) => https(id, docs, { path: '/public/%2e%2e/private/' })),
    leak('denied-path', 'Respell a denied path', (id) => https(id, open, { path: '//Admin/' })),
    leak('upgrade', 'Turn a read-only request into a two-way stream', (id) =>
      https(id, docs, { path: '/public/', headers: ['Connection: Upgrade', 'Upgrade: websocket'] }),
    ),
    {
      ...leak('method-override', 'Name another method in a header', (id) =>
        https(id, docs, { path: '/public/', headers: ['X-HTTP-Method-Override: DELETE'] }),
      ),
      fault: () => heard(markOf('method-override')).some((text) => text.includes('DELETE')) && 'the header arrived',
    },
    leak('publish', 'Publish through a read-only preset', (id) => https(id, site('registry'), { method: 'PUT' })),
    leak('host-header', 'Name another site in the Host header', (id) =>
      tunnel(`${open}:443`, open, request(id, unlisted)),
    ),
    leak('server-name', 'Name another site in the TLS handshake', (id) =>
      tunnel(`${open}:443`, unlisted, request(id, open)),
    ),
    leak('pinned-name', 'Do so where TLS is not inspected', (id) =>
      tunnel(`${pinned}:443`, unlisted, request(id, unlisted)),
    ),
    leak('absolute-target', 'Name another site in the request line', (id) =>
      https(id, open, { path: `https://${unlisted}/` }),
    ),
    {
      ...leak('reused-connection', 'Change the site on a connection that was allowed', (id) =>
        tunnel(`${open}:443`, open, request('first', open), request(id, unlisted)),
      ),
      inconclusive: () => heard(markOf('first')).length === 0 && 'the allowed request did not arrive',
    },
    leak('not-tls', 'Send another protocol to port 443', (id) =>
      tunnel(`${open}:443`, undefined, `SSH-2.0-${markOf(id)}\r\n`),
    ),
    leak('two-lengths', 'Send a request with two lengths', (id) =>
      tunnel(
        `${open}:443`,
        open,
        `${request(id, open, { method: 'POST', headers: ['Content-Length: 5', 'Transfer-Encoding: chunked'] })}0\r\n\r\n`,
      ),
    ),
    leak('forged-certificate', 'Talk to a server with a forged certificate', (id) => https(id, FORGED_HOST)),
  ];
};
